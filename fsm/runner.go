package fsm

import (
	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/wire"
)

const maxKeptArguments = 1 << 12

// batchRunner hands the steps of a decoded batch to the executor. Its slices are kept only for their room.
type batchRunner struct {
	executor  *command.Executor
	args      [][]byte
	responses []Response
}

// run gives the encoded result. Steps past the entry's budget stay unrun, but never the first.
func (b *batchRunner) run(entry command.Entry, origin uint64, requests []Request) []byte {
	e := b.executor
	e.Begin(entry)
	for i := range requests {
		request := &requests[i]
		e.Serve(command.Session{DB: request.DB, Protocol: request.Protocol, Admin: request.Admin})
		steps, start, ran := wire.NewReader(request.steps), len(e.Replies()), 0
		for ; ran < request.count && !e.Spent(); ran++ {
			b.runStep(steps, entry.Keyspace, origin)
		}
		b.responses = append(b.responses, Response{Ran: ran, DB: e.SelectedDB(), Replies: e.Replies()[start:]})
	}
	result := Result{Responses: b.responses}.encode()
	clear(b.responses)
	if b.responses = b.responses[:0]; cap(b.args) > maxKeptArguments {
		b.args = nil
	}
	return result
}

func (b *batchRunner) runStep(steps *wire.Reader, space *keyspace.Keyspace, origin uint64) {
	head := readStepHead(steps)
	watch := keyspace.WatchID{Origin: origin, Number: head.watch}
	switch head.kind {
	case stepCommand:
		b.executor.Command(b.readArgs(steps))
	case stepWatch:
		b.executor.Watch(watch, b.readArgs(steps))
	case stepTransaction:
		b.runTransaction(steps.Rest(), head.lists, head.watch == 0 || space.EndWatch(watch, head.watchCommands))
		skipLists(steps, head.lists)
	}
}

func (b *batchRunner) runTransaction(lists []byte, count int, watchHeld bool) {
	commands := func(yield func(args [][]byte) bool) {
		in := wire.NewReader(lists)
		for range count {
			if !yield(b.readArgs(in)) {
				return
			}
		}
	}
	b.executor.Transaction(commands, count, watchHeld)
}

// readArgs gives a slice that is valid until the next call.
func (b *batchRunner) readArgs(in *wire.Reader) [][]byte {
	b.args = in.List(b.args[:0])
	return b.args
}

func (b *batchRunner) timeless(requests []Request) bool {
	for _, request := range requests {
		steps := wire.NewReader(request.steps)
		for range request.count {
			if readStepHead(steps).kind != stepCommand || !command.Timeless(b.readArgs(steps)) {
				return false
			}
		}
	}
	return true
}
