// Package source has one type for each way of reading a mapping's main source: whole, from a watermark, file by file,
// from a journal, by following the changes of all inputs, and from the loaded target for `kmrun check`.
//
// [Source.Describe] chooses the type once. The types are private, so no other package can ask which it is. The others
// go by its traits, and by the [Reader] that plans its steps.
//
// docs/architecture.md lists the steps for adding a kind.
package source
