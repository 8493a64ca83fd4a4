package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker, in scripts/release.
var release string

// version describes the build. In a checkout, Go derives the module's version from the commit.
func version() string {
	derived := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		derived = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(release, derived, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
