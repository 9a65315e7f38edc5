//go:build !amd64 && !arm64

package lanes

func shaPaths() []path    { return nil }
func sipPaths() []sipPath { return nil }
