// Workload takes a data directory through every kind of write, for the
// power-loss test in test/internal/faultfs:
//
//	workload DIR new|restored FIRST END
//
// It does the steps from FIRST up to END, and prints what the directory serves
// once it is open and after each step. No two steps leave the same state.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store"
	"tally/cluster/internal/store/ledgerdb"
	"tally/snapshot"
)

var (
	path string
	dir  *store.Dir
)

var steps = []func(){
	func() { saveBoot(1) },
	func() { must(dir.Stable().SetUint64([]byte("CurrentTerm"), 2)) },
	func() { vote(2, "a") },
	func() { add(1, 2, 10) },
	func() { add(1500, 2, 10) },
	func() { add(1, 2, 140_000) },
	func() { add(3, 2, 100) },
	func() { must(dir.Log().DeleteRange(last()-1, last())) },
	func() { vote(3, "b") },
	func() { add(1, 3, 100) },
	func() { keepSnapshot(last()-5, 2) },
	func() { must(dir.Log().DeleteRange(1, last()-20)) },
	func() { add(40, 3, 1000) },
	func() { saveBoot(2) },
	func() { keepSnapshot(last()+100, 4) }, // a leader's, which empties the log
	func() { add(2, 4, 10) },
	recoverAlone,
	func() { add(2, 5, 10) },
}

// segmentBytes is small, since every segment is zeroed through FUSE.
const segmentBytes = 64 << 10

func main() {
	path = os.Args[1]
	first, _ := strconv.Atoi(os.Args[3])
	end, _ := strconv.Atoi(os.Args[4])
	if os.Args[2] == "restored" {
		load := func(*ledgerdb.Store) (store.Seed, error) { return store.Seed{Index: 7, Write: writeState}, nil }
		if err := store.Restore(path, load, segmentBytes); err != nil && !strings.Contains(err.Error(), "not empty") {
			must(err)
		}
	}
	open()
	describe()
	for _, step := range steps[first:min(end, len(steps))] {
		step()
		describe()
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func open() {
	var err error
	dir, err = store.Open(path, must, store.Options{SegmentBytes: segmentBytes})
	must(err)
}

func saveBoot(boot uint64) {
	identity := dir.Identity()
	identity.Boot = boot
	must(dir.SaveIdentity(identity))
}

func vote(term uint64, candidate string) {
	must(dir.Stable().SetUint64([]byte("LastVoteTerm"), term))
	must(dir.Stable().Set([]byte("LastVoteCand"), []byte(candidate)))
}

func last() uint64 {
	index, _ := dir.Log().LastIndex()
	metas, _ := dir.Snapshots().List()
	for _, meta := range metas {
		index = max(index, meta.Index)
	}
	return index
}

func add(count int, term uint64, size int) {
	entries := make([]*raft.Log, count)
	for i := range entries {
		entries[i] = &raft.Log{Index: last() + 1 + uint64(i), Term: term, Data: bytes.Repeat([]byte{byte(i + 1)}, size)}
	}
	must(dir.Log().StoreLogs(entries))
}

func writeState(out io.Writer) error {
	w := snapshot.NewWriter(out)
	return errors.Join(w.Add(bytes.Repeat([]byte("state"), 1000)), w.Close())
}

func keepSnapshot(index, term uint64) {
	sink, err := dir.Snapshots().Create(1, index, term, raft.Configuration{}, 1, nil)
	must(err)
	must(writeState(sink))
	must(sink.Close())
}

func recoverAlone() {
	must(dir.Recover(store.Seed{Index: last(), Write: writeState}))
	open()
}

func describe() {
	identity := dir.Identity()
	term, _ := dir.Stable().GetUint64([]byte("CurrentTerm"))
	voteTerm, _ := dir.Stable().GetUint64([]byte("LastVoteTerm"))
	votedFor, _ := dir.Stable().Get([]byte("LastVoteCand"))
	first, _ := dir.Log().FirstIndex()
	digest := sha256.New()
	for index := first; first > 0 && index <= last(); index++ {
		var entry raft.Log
		must(dir.Log().GetLog(index, &entry))
		fmt.Fprintf(digest, "%d %d %s", entry.Index, entry.Term, entry.Data)
	}
	line := fmt.Sprintf("boot %d, restored %v, term %d, vote %d %q, log %d to %d %.4x",
		identity.Boot, identity.Restored, term, voteTerm, votedFor, first, last(), digest.Sum(nil))
	metas, _ := dir.Snapshots().List()
	for _, meta := range metas {
		servers := meta.Configuration.Servers
		line += fmt.Sprintf(", snapshot %s, sole voter %v", meta.ID, len(servers) == 1 && string(servers[0].ID) == identity.NodeID)
	}
	fmt.Println(line) // in one write: a failure in the background can end the program at any moment
}
