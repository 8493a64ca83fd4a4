// Package source has one type for each way of reading a mapping's main source: whole, from a watermark, file by file,
// from a journal, by following the changes of all inputs, and from the loaded target for `kmrun check`.
//
// [Source.Describe] chooses the type once. The types are private, so no other package can ask which it is. The others
// go by its traits, and by the [Reader] that plans its steps.
//
// To add a kind, write a type that embeds wholeSource and a reader that embeds wholeReader, as files.go does, and choose
// it in directSource.
package source
