package fsm

import (
	"tally/fsm/internal/command"
	"tally/fsm/internal/keyspace"
	"tally/internal/wire"
)

const (
	maxKeptElements = 1 << 12 // in a slice that is reused by the next entry
	prefetchedSteps = 64      // few enough for their pages' addresses to stay cached too
)

// batchRunner hands the steps of a decoded batch to the executor. Its slices are kept only for their room.
type batchRunner struct {
	executor  *command.Executor
	args      [][]byte
	responses []Response
}

// run gives the encoded result. Steps past the entry's budget stay unrun, but never the first.
func (b *batchRunner) run(entry command.Entry, origin uint64, requests []decodedRequest) []byte {
	e := b.executor
	e.Begin(entry)
	prefetched := 0
	for i := range requests {
		if i == prefetched {
			prefetched += b.prefetch(entry.Keyspace, requests[i:])
		}
		request := &requests[i]
		e.Serve(request.session)
		steps, start, ran := wire.NewReader(request.steps), len(e.Replies()), 0
		for ; ran < request.count && !e.Spent(); ran++ {
			if ran > 0 && ran%prefetchedSteps == 0 {
				b.expect(entry.Keyspace.DB(e.SelectedDB()), steps.Rest(), request.count-ran)
				entry.Keyspace.Prefetch()
			}
			b.runStep(steps, entry.Keyspace, origin)
		}
		b.responses = append(b.responses, Response{Ran: ran, DB: e.SelectedDB(), Replies: e.Replies()[start:]})
	}
	return Result{Responses: b.responses}.encode()
}

// release lets go of the entry and its replies. What is left in a slice's spare room would keep them alive.
func (b *batchRunner) release() {
	b.executor.End()
	clear(b.responses)
	b.responses = b.responses[:0]
	if cap(b.args) > maxKeptElements || cap(b.responses) > maxKeptElements {
		b.args, b.responses = nil, nil
	}
	clear(b.args[:cap(b.args)])
}

// prefetch readies the first keys of the first requests, at least one, and tells how many those are.
func (b *batchRunner) prefetch(space *keyspace.Keyspace, requests []decodedRequest) (done int) {
	for total := 0; done < len(requests) && total < prefetchedSteps; done++ {
		request := &requests[done]
		b.expect(space.DB(request.session.DB), request.steps, request.count)
		total += request.count
	}
	space.Prefetch()
	return done
}

// expect takes a command's first argument for its key, which it mostly is.
func (b *batchRunner) expect(db *keyspace.DB, encoded []byte, count int) {
	steps := wire.NewReader(encoded)
	for left := min(count, prefetchedSteps); left > 0 && db.WantsHints() && readStepHead(steps).kind == stepCommand; left-- {
		if args := b.readArgs(steps); len(args) > 1 {
			db.Expect(args[1])
		}
	}
}

func (b *batchRunner) runStep(steps *wire.Reader, space *keyspace.Keyspace, origin uint64) {
	head := readStepHead(steps)
	watch := keyspace.WatchID{Origin: origin, Number: head.watch}
	switch head.kind {
	case stepCommand:
		b.executor.Command(b.readArgs(steps))
	case stepUsers:
		b.executor.Users(b.readArgs(steps))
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

func (b *batchRunner) timeless(rules *Rules, requests []decodedRequest) bool {
	for _, request := range requests {
		steps := wire.NewReader(request.steps)
		for range request.count {
			if kind := readStepHead(steps).kind; kind == stepUsers {
				skipLists(steps, 1)
			} else if kind != stepCommand || !rules.Timeless(b.readArgs(steps)) {
				return false
			}
		}
	}
	return true
}
