package records

import (
	"time"

	"github.com/secret-courier/secret-courier/internal/jwt"
)

const (
	// TokenNotice is how long before its end a token is due, as a certificate is for its alert.
	TokenNotice = 14 * 24 * time.Hour
	// shortLived is the longest life of a token whose renewals are not worth a write each. It is a day, and some slack for the issuer.
	shortLived = 25 * time.Hour
)

// tokenLife is when a registration's token begins and ends. It is zero if there is no token, or that has no known end.
type tokenLife struct {
	issued, expires time.Time
	// undated is set if the token does not say when it was issued. It then counts from when it was first seen.
	undated bool
}

func newTokenLife(claims jwt.Claims, now time.Time) tokenLife {
	switch {
	case claims.Expires.IsZero():
		return tokenLife{}
	case claims.Issued.IsZero():
		return tokenLife{issued: now.Truncate(time.Second), expires: claims.Expires, undated: true}
	}
	return tokenLife{issued: claims.Issued, expires: claims.Expires}
}

func (t tokenLife) length() time.Duration { return max(0, t.expires.Sub(t.issued)) }

// due returns when the token should have been renewed. The usual notice would cover most or all of a short life. Such a token is due for
// its last sixth, since managers commonly renew one when a fifth is left. Others cut it finer, and get longer once they are seen to renew it.
func (t tokenLife) due(isRenewed bool) time.Time {
	switch {
	case isRenewed:
		return t.expires.Add(-t.length() / 30)
	case t.length() < 2*TokenNotice:
		return t.expires.Add(-t.length() / 6)
	}
	return t.expires.Add(-TokenNotice)
}

// isShownBy reports whether a record, which may be nil, has this token's end.
func (t tokenLife) isShownBy(record *Record) bool {
	return record != nil && record.TokenExpiry != nil && record.TokenExpiry.Time.Equal(t.expires)
}

// recall dates an undated token by the cluster's previous record, which may be nil. Otherwise each restart would make it new, and clear its alert.
func (t tokenLife) recall(previous *Record) tokenLife {
	if t.undated && t.isShownBy(previous) && previous.TokenFirstSeen != nil {
		t.issued = previous.TokenFirstSeen.Time
	}
	return t
}

// renewals reports whether a short-lived token has replaced another in time, and whether that keeps happening. One replacement may
// have been by hand. It goes by the cluster's previous record, which may be nil, so that a restart or another shard's holder comes to the same answer.
func (t tokenLife) renewals(previous *Record, now time.Time) (replaced, renewed bool) {
	switch {
	case t.expires.IsZero() || t.length() > shortLived || !now.Before(t.due(true)) || previous == nil:
		return false, false
	case previous.TokenRenewed:
		return false, true
	case t.isShownBy(previous):
		return previous.TokenReplaced, false
	}
	inTime := previous.TokenExpiry != nil && previous.TokenExpiry.After(t.issued) && previous.TokenExpiry.Time.Before(t.expires)
	return inTime && !previous.TokenReplaced, inTime && previous.TokenReplaced
}
