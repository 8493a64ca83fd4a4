// Package docs turns a project into one HTML page that needs no network.
package docs
