package engine_test

const victimVariable = "X_VICTIM"

func runVictim(string) {}
