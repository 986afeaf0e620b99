package scenario

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestGeneratedScenariosSurviveTheirText(t *testing.T) {
	verbs := map[Verb]bool{}
	for seed := range int64(50) {
		generated := Generate(seed)
		parsed, err := Parse(generated.String())
		if err != nil || !reflect.DeepEqual(parsed, Generate(seed)) {
			t.Fatalf("seed %d: %v\n%v\nbecame\n%v", seed, err, generated, parsed)
		}
		for _, step := range generated.Steps {
			verbs[step.Verb] = true
		}
	}
	for _, w := range weights() {
		if !verbs[w.verb] {
			t.Errorf("no seed draws %s", w.verb)
		}
	}
}

func TestParseReadsSettingsStepsAndComments(t *testing.T) {
	s, err := Parse("# why\nnodes 5\n\n+1s hold leader n2,n3 snapshot 4s for 2s # late\n")
	want := Step{After: time.Second, Verb: Hold, Nodes: Leader, Others: "n2,n3", Word: "snapshot", Amount: 4 * time.Second, For: 2 * time.Second}
	if err != nil || s.Nodes != 5 || s.Latency != defaults().Latency || !reflect.DeepEqual(s.Steps, []Step{want}) {
		t.Fatalf("%v\n%v", err, s)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"crash n1":               `line 1: "crash" is no setting`,
		"\nnodes 8":              "line 2: nodes must be a number from 1 to 7",
		"+1s":                    "a verb must follow",
		"+soon crash n1":         "the delay must be a duration",
		"+1s melt n1":            `"melt" is no verb`,
		"+1s crash n1,n9":        `not "n9"`,
		"+1s cut n1":             "cut takes 2 values [NODES OTHERS], not 1",
		"+1s crash n1 for 0s":    "for TIME must be a duration",
		"+1s lose n1 n2 letters": "KIND must be one of",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
