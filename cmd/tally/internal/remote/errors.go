package remote

import (
	"errors"
	"fmt"
	"strings"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/redisconn"
)

// Denial is ErrRefused with the remedy if err is about a password, and otherwise nil.
// flags names those that give the password.
func Denial(err error, flags string) error {
	switch code := redisconn.Code(err); {
	case code == "NOAUTH":
		return fmt.Errorf("%w: a password is needed: give %s", ErrRefused, flags)
	case code == "WRONGPASS":
		return fmt.Errorf("%w: wrong password", ErrRefused)
	case errors.Is(err, redisconn.ErrNeedlessPassword):
		return fmt.Errorf("%w: %w", ErrRefused, redisconn.ErrNeedlessPassword)
	}
	return nil
}

// Failures are the reasons why none of several addresses could be used.
type Failures struct {
	reasons []error
	denied  bool
}

// Add notes why addr failed.
func (f *Failures) Add(addr string, err error) {
	if denial := Denial(err, "--password or --admin-password"); denial != nil {
		f.denied, err = true, errors.New(strings.TrimPrefix(denial.Error(), ErrRefused.Error()+": "))
	}
	f.reasons = append(f.reasons, fmt.Errorf("%s: %w", addr, err))
}

func (f *Failures) kind() error {
	if f.denied {
		return ErrRefused
	}
	return ErrUnavailable
}

func (f *Failures) Error() string {
	return fmt.Sprintf("%v: %s", f.kind(), strings.ReplaceAll(fmt.Sprint(errors.Join(f.reasons...)), "\n", "; "))
}

// Unwrap gives ErrRefused if any address refused the password, else ErrUnavailable, and then the reasons.
func (f *Failures) Unwrap() []error { return append([]error{f.kind()}, f.reasons...) }

// explain words an error of TALLY for the user of the command line.
func (n *Node) explain(err error) error {
	code := redisconn.Code(err)
	text := strings.TrimPrefix(err.Error(), code+" ")
	switch code {
	case admin.CodeNoPermission:
		if n.AsUser {
			return fmt.Errorf("%w: %s", ErrRefused, text)
		}
		return fmt.Errorf("%w: only the admin may do this: give --admin-password", ErrRefused)
	case admin.CodeRefused:
		return fmt.Errorf("%w: %s", ErrRefused, text)
	case admin.CodeBusy:
		return fmt.Errorf("%w: %s: %s", ErrUnavailable, n.Status.Name, text)
	case "":
		return fmt.Errorf("no whole answer from %s at %s: %w", n.Status.Name, n.Addr, err)
	}
	return fmt.Errorf("%s: %s", n.Status.Name, text)
}
