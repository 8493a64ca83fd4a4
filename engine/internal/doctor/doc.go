// Package doctor finds out what would stop a run: a connection that is down, a missing privilege, or a journal whose
// source is not ready. Its questions are the statements of km/core/doctor.sql.
package doctor
