// Package load plans the LKMs that bring a flow's inputs to the staging area, or straight into the target.
package load
