package importer

import "fmt"

// Outcome is what became of a key.
type Outcome string

// The outcomes. All but the first two count as skipped.
const (
	Copied       Outcome = "copied"
	Kept         Outcome = "kept"        // the target has the key, and Replace is off
	Unsupported  Outcome = "unsupported" // of a type that the target lacks
	Vanished     Outcome = "vanished"    // it expired or was deleted during the import
	Sealed       Outcome = "sealed"      // in the target
	TooLarge     Outcome = "too_large"
	Changing     Outcome = "changing"      // every attempt to read it was overtaken by a write
	JournalLimit Outcome = "journal_limit" // a journal of the target covers the key, and can't record what it holds

	pending Outcome = ""
)

const (
	maxExamples        = 20
	maxExampleKeyBytes = 200
)

// Counts are numbers of keys.
type Counts struct {
	Copied  int64 `json:"copied"`
	Kept    int64 `json:"kept"`
	Skipped int64 `json:"skipped"`
}

// Report is the result of an import.
type Report struct {
	DryRun bool `json:"dry_run"`
	Counts
	Types    map[string]Counts `json:"types"`
	Reasons  map[Outcome]int64 `json:"skip_reasons"`
	Examples []Example         `json:"skip_examples"` // the first few that were sealed or missed

	SealedPrefixes int64    `json:"sealed_prefixes"`
	Notes          []string `json:"notes"`
}

// Example names a key that was skipped.
type Example struct {
	Database int     `json:"database"`
	Key      string  `json:"key"` // its start, if it is long
	Reason   Outcome `json:"reason"`
}

func newReport(dryRun bool) Report {
	return Report{DryRun: dryRun, Types: map[string]Counts{}, Reasons: map[Outcome]int64{}, Examples: []Example{}, Notes: []string{}}
}

// Missed is the number of keys that should have been copied and could not be.
func (r *Report) Missed() (keys int64) {
	for outcome, count := range r.Reasons {
		if outcome.missed() {
			keys += count
		}
	}
	return keys
}

func (o Outcome) missed() bool { return o == TooLarge || o == Changing || o == JournalLimit }

// add counts finished items, and lets go of their content.
func (r *Report) add(items []*item) {
	for _, it := range items {
		it.value, it.fields = "", nil
		r.count(it.outcome)
		counts := r.Types[it.kind]
		counts.count(it.outcome)
		r.Types[it.kind] = counts

		if it.outcome == Copied || it.outcome == Kept {
			continue
		}
		r.Reasons[it.outcome]++
		if it.outcome != Unsupported && it.outcome != Vanished && len(r.Examples) < maxExamples {
			r.Examples = append(r.Examples, Example{it.db, fmt.Sprintf("%.*s", maxExampleKeyBytes, it.key), it.outcome})
		}
	}
}

func (c *Counts) count(outcome Outcome) {
	switch outcome {
	case Copied:
		c.Copied++
	case Kept:
		c.Kept++
	default:
		c.Skipped++
	}
}
