package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// As milliseconds, ten digits are a day in early 1970.
	secondsForm = regexp.MustCompile(`^[1-9]\d{9}$`)
	periodForm  = regexp.MustCompile(`^(\d+)([a-zA-Z]+)$`)
)

// An instant is the value of every flag that takes a point in time, in Unix milliseconds.
type instant int64

func (i *instant) UnmarshalText(text []byte) error {
	given := strings.TrimSpace(string(text))
	if secondsForm.MatchString(given) {
		return fmt.Errorf("%q looks like Unix seconds; give milliseconds, as in %[1]s000", given)
	}
	ms, err := strconv.ParseInt(given, 10, 64)
	if err != nil {
		// RFC 3339 allows small letters, and a space in place of the T.
		at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(given), " ", "T", 1))
		if err != nil {
			return fmt.Errorf("%q is neither a time with its zone, such as 2026-11-30T23:59:59Z, nor Unix milliseconds", given)
		}
		ms = at.UnixMilli()
	}
	if ms < 0 {
		return fmt.Errorf("%q is before 1970", given)
	}
	*i = instant(ms)
	return nil
}

const secondsPerDay = 24 * 60 * 60

// A retention is how long records are kept, in seconds. Zero is for ever.
type retention int64

func (r *retention) UnmarshalText(text []byte) error {
	given := strings.TrimSpace(string(text))
	malformed := fmt.Errorf("%q is not a whole number above zero with one of the units d, h, min and s, such as 400d", given)
	parts := periodForm.FindStringSubmatch(given)
	if parts == nil {
		return malformed
	}
	count, err := strconv.ParseInt(parts[1], 10, 64)
	unit := map[string]int64{"d": secondsPerDay, "h": 60 * 60, "min": 60, "s": 1}[strings.ToLower(parts[2])]
	switch {
	case strings.EqualFold(parts[2], "m"): // the wrong guess would delete records for good
		return fmt.Errorf("%q can mean minutes or months; write %smin, or a number of days such as 400d", given, parts[1])
	case unit == 0 || count == 0:
		return malformed
	case err != nil || count > math.MaxInt64/1000/unit:
		return fmt.Errorf("%q is too long a time; to keep records for ever, leave the flag out", given)
	}
	*r = retention(count * unit)
	return nil
}

func (r retention) String() string {
	switch {
	case r == 0:
		return "for ever"
	case r%secondsPerDay == 0:
		return fmt.Sprintf("%dd", r/secondsPerDay)
	case r%(60*60) == 0:
		return fmt.Sprintf("%dh", r/(60*60))
	}
	return fmt.Sprintf("%ds", int64(r))
}
