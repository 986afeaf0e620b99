// Command tally runs and operates a Raft-replicated counter cluster that speaks the Redis protocol.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"tally/internal/printable"
)

type commands struct {
	Serve serveCmd `cmd:"" help:"Run a node."`
	Dev   devCmd   `cmd:"" help:"Run three local nodes, to try Tally out."`
	operatorCommands
	Version versionCmd `cmd:"" help:"Print the version."`
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tally: error:", printable.Text(strings.ReplaceAll(err.Error(), "\n", "; ")))
		if coded, ok := errors.AsType[exitCoder](err); ok {
			os.Exit(coded.ExitCode())
		}
		os.Exit(statusFailure)
	}
}

// credentials matches those in a URL, which an error about a stray argument would repeat.
var credentials = regexp.MustCompile(`://.*@`)

type exitCoder interface {
	error
	ExitCode() int
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command, err := parse(ctx, args)
	if err != nil {
		return err
	}
	return command.Run()
}

func parse(ctx context.Context, args []string) (*kong.Context, error) {
	hostname, _ := os.Hostname()
	parser, err := kong.New(&commands{},
		kong.Name("tally"),
		kong.Description("A Raft-replicated counter cluster that speaks the Redis protocol."),
		kong.DefaultEnvars("TALLY"),
		kong.Vars{"hostname": hostname},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		withoutOctal[int](), withoutOctal[uint16](),
	)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return nil, operatorError{statusUsage, errors.New(credentials.ReplaceAllString(err.Error(), "://…@") + " (see --help)")}
	}
	return command, nil
}
