// Package release says which pillard a program is, however it was built.
package release

import "runtime/debug"

// Of returns what the linker was told, or else what go install noted of the checkout.
func Of(linked string) string {
	if linked != "" {
		return linked
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
