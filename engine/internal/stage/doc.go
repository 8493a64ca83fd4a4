// Package stage decides what the CKM and the IKM read, and plans storing that flow if the mode says so.
package stage
