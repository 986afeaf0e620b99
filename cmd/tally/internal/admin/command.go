package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"tally/cluster"
	"tally/internal/reply"
)

// The codes of TALLY's errors, beside ERR for a malformed command.
const (
	CodeNoPermission = "NOPERM"  // the subcommand is the admin's
	CodeRefused      = "REFUSED" // the cluster declined, and nothing changed
	CodeBusy         = "BUSY"    // too many jobs of the kind are running
	CodeUnknown      = "UNKNOWN" // a change that was not confirmed; asking again is safe
	CodeFailed       = "FAILED"  // a job that changes nothing did not finish
)

const (
	// quorumTimeout bounds a wait for the leader: for a change to be recorded, or a snapshot to be current.
	quorumTimeout    = 10 * time.Second
	maxArgumentBytes = 4 << 10
)

// An errorReply is an error whose text starts with its code.
type errorReply string

func (e errorReply) Error() string { return string(e) }

const errSyntax = errorReply("ERR syntax error")

// A handler writes a subcommand's replies. An error that it returns becomes the last of them.
type handler func(a *Admin, ctx context.Context, args []string, out io.Writer) error

type subcommand struct {
	name             string // one or two words
	minArgs, maxArgs int
	adminOnly        bool
	run              handler
	usage, summary   string
}

var subcommands = []subcommand{
	{"STATUS", 0, 0, false, (*Admin).replyStatus, "", "Return this node's view of the cluster, as JSON."},
	{"MEMBER REMOVE", 1, 1, true, change(Node.Remove), "<name>", "Ask for a member to be removed."},
	{"MEMBER PROMOTE", 1, 1, true, change(applied(Node.Promote)), "<name>", "Ask for a member to become a voter."},
	{"MEMBER DEMOTE", 1, 1, true, change(applied(Node.Demote)), "<name>", "Ask for a member to become a non-voter."},
	{"LEADER TRANSFER", 0, 1, true, change(applied(Node.TransferLeader)), "[<name>]", "Hand leadership to another voter."},
	{"VERIFY", 0, 2, false, (*Admin).verify, "[TIMEOUT|IDLE <milliseconds>]", "Return each member's digest of one log position, as JSON. With IDLE it takes many replies: use 'tally verify'."},
	{"BACKUP", 0, 0, true, (*Admin).backup, "", "Stream a backup. It takes many replies: use 'tally backup'."},
	{"AUDIT", 0, 4, true, (*Admin).audit, "[FORMAT table|csv|jsonl] [FROM <unix-ms>]", "Stream the audit trail. It takes many replies: use 'tally audit'."},
	{"EXPORT", 0, 10, false, (*Admin).export, "[FORMAT csv|jsonl] [MATCH <pattern>] [DB <index>] [REQUIRE SEALED] [AT <unix-ms>]", "Stream the counters. It takes many replies: use 'tally export'."},
}

// Command answers TALLY, whose arguments are args, in RESP2. It returns an error only if out failed.
func (a *Admin) Command(ctx context.Context, args [][]byte, admin bool, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.closed, cancel)()

	err := a.dispatch(ctx, args, admin, out)
	if err == nil || errors.Is(err, errClientGone) {
		return err
	}
	if _, coded := errors.AsType[errorReply](err); !coded {
		err = fmt.Errorf("%s %w", CodeFailed, err)
	}
	return send(out, reply.Error(nil, err.Error()))
}

func (a *Admin) dispatch(ctx context.Context, args [][]byte, admin bool, out io.Writer) error {
	if len(args) == 0 {
		return errorReply("ERR wrong number of arguments for 'tally' command")
	}
	if bytes.EqualFold(args[0], []byte("HELP")) {
		if len(args) > 1 {
			return errArity("HELP")
		}
		return help(out)
	}
	unknown := args[:1]
	for _, sub := range subcommands {
		words := strings.Count(sub.name, " ") + 1
		if first, _, _ := strings.Cut(sub.name, " "); bytes.EqualFold(args[0], []byte(first)) {
			unknown = args[:min(words, len(args))]
		}
		if len(args) < words || !bytes.EqualFold(bytes.Join(args[:words], []byte(" ")), []byte(sub.name)) {
			continue
		}
		if n := len(args) - words; n < sub.minArgs || n > sub.maxArgs {
			return errArity(sub.name)
		}
		if sub.adminOnly && !admin {
			return errorReply(CodeNoPermission + " only the user 'admin' may run TALLY " + sub.name)
		}
		var rest []string
		for _, arg := range args[words:] {
			if len(arg) > maxArgumentBytes {
				return errorReply(fmt.Sprintf("ERR an argument of TALLY is limited to %d bytes", maxArgumentBytes))
			}
			rest = append(rest, string(arg))
		}
		return sub.run(a, ctx, rest, out)
	}
	return errorReply(fmt.Sprintf("ERR unknown subcommand '%.128s'. Try TALLY HELP.", bytes.Join(unknown, []byte(" "))))
}

func errArity(subcommand string) error {
	return errorReply(fmt.Sprintf("ERR wrong number of arguments for 'tally|%s' command", strings.ToLower(subcommand)))
}

func help(out io.Writer) error {
	lines := reply.Array(nil, 1+2*len(subcommands))
	lines = reply.Status(lines, "TALLY <subcommand> [<arg> ...]. Subcommands are:")
	for _, sub := range subcommands {
		lines = reply.Status(lines, strings.TrimSpace(sub.name+" "+sub.usage))
		lines = reply.Status(lines, "    "+sub.summary)
	}
	return send(out, lines)
}

func (a *Admin) replyStatus(_ context.Context, _ []string, out io.Writer) error {
	return sendJSON(out, a.status())
}

// A changeMethod takes a member's name, or none.
type changeMethod func(Node, context.Context, string) error

// applied makes a method wait until this node has applied the change. A later status that says otherwise
// has then been overtaken, and is not just behind. A removal needs no such wait, since it is final.
func applied(method changeMethod) changeMethod {
	return func(node Node, ctx context.Context, name string) error {
		if err := method(node, ctx, name); err != nil {
			return err
		}
		// A snapshot waits for every acknowledged entry, and copies nothing.
		snapshot, err := node.Snapshot(ctx)
		if err != nil {
			return errors.New(err.Error()) // not wrapped: a refusal would promise that nothing was changed
		}
		snapshot.Close()
		return nil
	}
}

func change(method changeMethod) handler {
	return func(a *Admin, ctx context.Context, args []string, out io.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
		defer cancel()
		switch err := method(a.node, ctx, strings.Join(args, "")); {
		case errors.Is(err, cluster.ErrRefused):
			return errorReply(CodeRefused + " " + strings.TrimPrefix(err.Error(), cluster.ErrRefused.Error()+": "))
		case err != nil:
			return errorReply(CodeUnknown + " the change was not confirmed, and asking again is safe: " + err.Error())
		}
		return send(out, reply.OK(nil))
	}
}

var errClientGone = errors.New("the client stopped reading")

func send(out io.Writer, replies []byte) error {
	if _, err := out.Write(replies); err != nil {
		return fmt.Errorf("%w: %w", errClientGone, err)
	}
	return nil
}

func sendJSON[T Status | Verification](out io.Writer, document T) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return send(out, reply.Bulk(nil, text))
}
