package refs

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// An issuer's credentials are their own times of birth. They last an hour, and three at most.
type issuer struct{ failure error }

func (*issuer) check(location) error { return nil }

func (i *issuer) fetch(context.Context, location) (fetched, error) {
	born := time.Now()
	return fetched{content: born, lease: &lease{
		term: time.Hour,
		extend: func(context.Context) (time.Duration, error) {
			return min(time.Hour, 3*time.Hour-time.Since(born)), i.failure
		},
		confirm: func(context.Context) (time.Time, error) { return time.Time{}, i.failure },
	}}, nil
}

func TestALeaseIsReplacedBeforeItEnds(t *testing.T) {
	for failure, oldest := range map[error]time.Duration{nil: 165 * time.Minute, errors.New("down"): 45 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			r := resolver(t, "", nil)
			r.sources["i"] = source{&issuer{failure}, "x", time.Minute}
			var age time.Duration
			for range 600 {
				secret, _ := r.Get(t.Context(), "x://i/p")
				age = max(age, time.Since(secret.Reveal().(time.Time)))
				time.Sleep(time.Minute)
				synctest.Wait()
			}
			if age != oldest-time.Minute || len(r.leases) > 2 {
				t.Errorf("%v: a credential was given out at age %v, and %d leases are held", failure, age, len(r.leases))
			}
		})
	}
}
