package fleet

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestJobsThatHangDoNotKeepTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		drain := func() (loans []func()) {
			for giveBack := b.borrow(); giveBack != nil; giveBack = b.borrow() {
				loans = append(loans, giveBack)
			}
			return loans
		}
		hung := drain()
		time.Sleep(loanTime + time.Millisecond)
		if healthy := drain(); len(hung) != extraJobs || len(healthy) != extraJobs {
			t.Fatalf("%d places at first, and %d once those loans had lapsed", len(hung), len(healthy))
		}
		if hung[0](); b.borrow() != nil {
			t.Error("a loan that had lapsed was given back a second time")
		}
	})
}
