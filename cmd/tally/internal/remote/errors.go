package remote

import (
	"errors"
	"fmt"
	"strings"

	"tally/cmd/tally/internal/admin"
	"tally/internal/client"
)

// Code is the first word of an error reply, and empty for any other error.
func Code(err error) string {
	if errorReply, ok := errors.AsType[client.Error](err); ok {
		return errorReply.Code()
	}
	return ""
}

// WithoutPassword is for the error of a dial: a server that doesn't know AUTH repeats the arguments, or their start.
func WithoutPassword(err error, password string) error {
	const startBytes = 16
	if password == "" || Code(err) == "" || Code(err) == "WRONGPASS" {
		return err
	}
	if strings.Contains(err.Error(), password[:min(len(password), startBytes)]) {
		return errors.New("the server did not accept AUTH")
	}
	return err
}

// denial tells whether err is about passwords, and what to do then.
func denial(err error) (denied bool, why string) {
	switch Code(err) {
	case "NOAUTH":
		return true, "a password is needed: give --password or --admin-password"
	case "WRONGPASS":
		return true, "wrong password"
	case admin.CodeNoPermission:
		return true, "only the admin may do this: give --admin-password"
	}
	return false, ""
}

// explain words an error of TALLY for the user of the command line.
func (n *Node) explain(err error) error {
	if denied, why := denial(err); denied {
		return fmt.Errorf("%w: %s", ErrRefused, why)
	}
	code := Code(err)
	text := strings.TrimPrefix(err.Error(), code+" ")
	switch code {
	case admin.CodeRefused:
		return fmt.Errorf("%w: %s", ErrRefused, text)
	case admin.CodeBusy:
		return fmt.Errorf("%w: %s: %s", ErrUnavailable, n.Status.Name, text)
	case "":
		return fmt.Errorf("no whole answer from %s at %s: %w", n.Status.Name, n.Addr, err)
	}
	return fmt.Errorf("%s: %s", n.Status.Name, text)
}
