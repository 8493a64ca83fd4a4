// Package starter writes the first version of a user's own KM.
package starter
