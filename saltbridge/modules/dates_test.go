package modules_test

import (
	"errors"
	"fmt"
	"testing"

	"pillard/saltbridge/modules"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

const datesScript = `
import os, time
import salt.utils.dateutils as dates
os.environ["TZ"] = "UTC"
time.tzset()
def answer(case):
    return dates.HAS_TIMELIB if case is None else dates.strftime(*case)
`

func TestStrftimeAgreesWithSalt(t *testing.T) {
	oracle, dice := salttest.Start(t, datesScript), salttest.NewDice()
	timelib, err := oracle.Ask(nil)
	if err != nil {
		t.Fatal(err)
	}
	master, tally := modules.Dates{Timelib: timelib == true, UTC: true}, oracle.Tally(t, 0.3)
	for range salttest.Cases(1500) {
		var date value.Value = dice.IntN(1 << 33)
		if dice.OneIn(2) {
			layout := salttest.Pick(dice, "%d-%02d-%02d", "%d/%d/%d", "%d-%d-%d", "%d/%02d/%02d")
			date = fmt.Sprintf(layout, 900+dice.IntN(2000), 1+dice.IntN(12), 1+dice.IntN(31)) +
				salttest.Pick(dice, "", "", " 7:05", " 23:59:01", "T00:10:11", "T9:10:11", " 10:11:12.5", " +1 day", " 24:00")
		}
		args := []value.Value{date, "Mon 1 %" + dice.Word("Y y m -m d -d e j H -H I -I M -M S -S p P b h B a A F T R D x X c f z Z % n t w u s U") + dice.Word(". é %F %")}
		var refused error
		got, ok := modules.Strftime(master, args, nil)
		if !ok {
			refused = errLeftToSalt
		}
		tally.Check(value.NewList(args...), got, refused)
	}
	for _, date := range []value.Value{nil, "now", "tomorrow", 1040814000, "2002-12-25"} {
		if got, ok := modules.Strftime(modules.Dates{}, []value.Value{date}, nil); ok {
			t.Errorf("%v gave %s on a master of which nothing is known", date, got)
		}
	}
}

var errLeftToSalt = errors.New("left to Salt")
