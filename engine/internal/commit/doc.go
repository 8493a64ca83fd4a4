// Package commit has one type for each way in which a mapping's writes become permanent: a transaction, an enclosing
// transaction, a lake, a file, a dry run, and the runs that stop after the checks.
//
// [Choose] picks the [Protocol] once. The types are private, so no other package can ask which it is. They decide a
// plan's steps. What happens around those, such as renaming a file, is in package executor.
package commit
