package history

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func added(delta, result int64) Operation {
	return Operation{Input: Input{Action: Add, Delta: Values{delta}}, Output: Output{Done, Values{result}}}
}

func failed(delta int64, outcome Outcome) Operation {
	return Operation{Input: Input{Action: Add, Delta: Values{delta}}, Output: Output{Outcome: outcome}}
}

func saw(action Action, value int64) Operation {
	return Operation{Input: Input{Action: action}, Output: Output{Done, Values{value}}}
}

func swapped(from, delta int64) Operation {
	return Operation{Input: Input{Action: Swap, Delta: Values{delta}, Expected: Values{from}}, Output: Output{Outcome: Done}}
}

func TestVerdicts(t *testing.T) {
	type ops = []Operation
	for name, c := range map[string]struct {
		ops                         ops // one after another
		expires, open, linearizable bool
	}{
		"counts":                         {ops: ops{added(1, 1), added(2, 3), saw(Read, 3)}, linearizable: true},
		"lost write":                     {ops: ops{added(1, 1), saw(Read, 0)}},
		"counted twice":                  {ops: ops{added(1, 1), saw(Read, 2)}},
		"refused but applied":            {ops: ops{failed(1, Refused), saw(Read, 1)}},
		"unknown and applied":            {ops: ops{failed(1, Unknown), saw(Read, 1)}, linearizable: true},
		"unknown and not applied":        {ops: ops{failed(1, Unknown), saw(Read, 0)}, linearizable: true},
		"applied after it was settled":   {ops: ops{failed(1, Unknown), saw(Read, 0), saw(Read, 1)}},
		"applied late, never settled":    {ops: ops{failed(1, Unknown), saw(Read, 0), saw(Read, 1)}, open: true, linearizable: true},
		"window ends and begins again":   {ops: ops{added(1, 1), saw(Read, 0), added(2, 2), saw(Gone, 0)}, expires: true, linearizable: true},
		"expired key returns":            {ops: ops{added(1, 1), saw(Read, 0), saw(Read, 1)}, expires: true},
		"window never ends":              {ops: ops{added(1, 1), saw(Gone, 1)}, expires: true},
		"seal holds":                     {ops: ops{added(1, 1), saw(Seal, 1), failed(2, Sealed)}, linearizable: true},
		"write passes a seal":            {ops: ops{saw(Seal, 0), added(1, 1)}},
		"swap":                           {ops: ops{added(1, 1), swapped(1, 2), saw(Read, 3)}, linearizable: true},
		"swap misses a change":           {ops: ops{added(1, 1), swapped(0, 2)}},
		"repeat gives a different reply": {ops: ops{saw(Repeat, 1)}},
	} {
		t.Run(name, func(t *testing.T) {
			h := New()
			h.start = h.start.Add(-time.Hour)
			for i, op := range c.ops {
				op.Input.Object, op.Input.Expires = "key", c.expires
				op.Called, op.Returned = time.Duration(2*i+1), time.Duration(2*i+2)
				if c.open && op.Output.Outcome == Unknown {
					op.Returned = 0
				}
				h.Record(op)
			}
			findings := h.Check()
			if legal := len(findings) == 0; legal != c.linearizable {
				t.Fatalf("linearizable: got %v, want %v", legal, c.linearizable)
			}
			for _, finding := range findings {
				dir := t.TempDir()
				if err := finding.Save(dir); err != nil {
					t.Fatal(err)
				}
				if _, err := os.Stat(filepath.Join(dir, "key.html")); err != nil {
					t.Error(err)
				}
			}
		})
	}
}
