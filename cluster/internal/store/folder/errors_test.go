package folder

import (
	"strings"
	"syscall"
	"testing"
)

func TestTheRemedyForAnUnusableDirectoryFitsItsCause(t *testing.T) {
	for cause, remedy := range map[error]string{syscall.EACCES: "--data", syscall.EIO: "repair the disk", syscall.ENOSPC: "free some space"} {
		if err := Unusable("data", cause); !strings.Contains(err.Error(), remedy) {
			t.Errorf("%q lacks %q", err, remedy)
		}
	}
}
