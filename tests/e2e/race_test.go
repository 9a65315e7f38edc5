//go:build race

package e2e_test

// withRaceDetector says that this test binary has the race detector, so the program must have it too.
const withRaceDetector = true
