// Package describe holds what the catalogs say about a mapping's target, its columns and kmrun's own tables.
//
// Every part of the planner reads the one [Description]. It does not say which kind of source or of commit the mapping
// has, but only what follows from that, as [SourceTraits] and [CommitTraits].
package describe
