package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version describes the build. In a checkout, Go derives the module's version from the commit.
func version() string {
	source := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		source = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", source, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
