package main

import (
	"testing"
	"time"
)

func TestLimitsAreSpeltWithoutRounding(t *testing.T) {
	for want, got := range map[string]string{
		"1,000,000":    spellNumber(1_000_000),
		"32 MiB":       spellSize(32 << 20),
		"1,536 KiB":    spellSize(3 << 19),
		"0.15 seconds": spellDuration(150 * time.Millisecond),
		"90 seconds":   spellDuration(90 * time.Second),
		"1 minute":     spellDuration(time.Minute),
		"25 hours":     spellDuration(25 * time.Hour),
		"30 days":      spellDuration(720 * time.Hour),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
