package records

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/internal/jwt"
	"github.com/secret-courier/secret-courier/remote"
)

func TestATokenIsDueInProportionToAShortLife(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Unix(1e9, 0)
	for length, notice := range map[time.Duration]time.Duration{365 * day: 14 * day, 30 * day: 14 * day, 6 * day: day, time.Hour: 10 * time.Minute, -time.Hour: 0} {
		// It does not say when it was issued.
		token := newTokenLife(jwt.Claims{Expires: now.Add(length)}, now)
		if got := token.expires.Sub(token.due(false)); got != notice {
			t.Errorf("a token of %s is due %s before its end, not %s", length, got, notice)
		}
	}
}

func TestRenewalsOfAShortLivedTokenChangeTheRecordOnceAndTheirEndChangesItAgain(t *testing.T) {
	g := NewWithT(t)
	cluster, begin := &remote.Cluster{}, time.Unix(1e9, 0)
	var previous *Record
	describeAt := func(issued, length, now time.Duration) time.Time {
		// Each call is a new process, which has only the stored record.
		m, record := memory{token: tokenLife{issued: begin.Add(issued), expires: begin.Add(issued + length)}}, &Record{}
		due := m.describeExpiries(record, previous, cluster, begin.Add(now))
		previous = record
		return due
	}
	describeAt(0, time.Hour, 0)
	describeAt(0, time.Hour, time.Minute)
	g.Expect(previous.Expires.Time.Time).To(Equal(begin.Add(time.Hour)))
	// One replacement may have been by hand, and so may one that came too late.
	for _, issued := range []time.Duration{10 * time.Minute, 2 * time.Hour, 150 * time.Minute} {
		describeAt(issued, time.Hour, issued)
		describeAt(issued, time.Hour, issued+time.Minute)
		g.Expect(previous.Expires).To(HaveField("Time.Time", begin.Add(issued+time.Hour)))
	}
	var due time.Time
	for issued := 190 * time.Minute; issued <= 5*time.Hour; issued += 55 * time.Minute {
		for _, age := range []time.Duration{0, 55 * time.Minute} {
			due = describeAt(issued, time.Hour, issued+age)
			g.Expect(previous).To(Equal(&Record{TokenRenewed: true}))
		}
	}
	describeAt(5*time.Hour, time.Hour, due.Sub(begin))
	g.Expect(previous.TokenExpiry.Time).To(And(Equal(begin.Add(6*time.Hour)), BeTemporally(">", due)))
	describeAt(6*time.Hour, 48*time.Hour, 6*time.Hour)
	g.Expect(previous.TokenExpiry.Time).To(Equal(begin.Add(54 * time.Hour)))
}

func TestARestartDoesNotPutOffATokenThatDoesNotSayWhenItWasIssued(t *testing.T) {
	const day = 24 * time.Hour
	begin := time.Unix(1e9, 0)
	var previous *Record
	for _, age := range []time.Duration{0, 50 * day, 59 * day} {
		m, record := memory{token: newTokenLife(jwt.Claims{Expires: begin.Add(60 * day)}, begin.Add(age))}, &Record{}
		m.describeExpiries(record, previous, &remote.Cluster{}, begin.Add(age))
		NewWithT(t).Expect(m.token.due(record.TokenRenewed)).To(Equal(begin.Add(46*day)), "after %s", age)
		previous = record
	}
}
