package hll

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"tally/internal/client"
	"tally/internal/redistest"
)

func stored(s Sketch, change Change) Sketch {
	if change.Whole {
		return change.Text
	}
	s = slices.Clone(s)
	copy(s[change.Offset:], change.Text)
	return s
}

func add(s Sketch, elements []string) (Sketch, error) {
	e := Edit(s, len(elements))
	for _, element := range elements {
		if err := e.Add([]byte(element)); err != nil {
			return nil, err
		}
	}
	return stored(s, e.Change(false)), nil
}

func TestBytesAndEstimatesAreThoseOfRedis(t *testing.T) {
	conn, err := client.Dial(t.Context(), redistest.Start(t), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	do := func(args ...string) client.Value {
		value, err := conn.Do(args...)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	expect := func(key string, s Sketch) (counted Sketch) {
		var r Registers
		if err := r.Merge(s); err != nil || string(s) != do("GET", key).Text || r.Estimate() != do("PFCOUNT", key).Int {
			t.Fatalf("%s differs at an estimate of %d: %v", key, r.Estimate(), err)
		}
		return Sketch(do("GET", key).Text) // with a cached estimate, which the next change must spoil
	}
	random, s, union := rand.New(rand.NewPCG(1, 2)), Empty(), Empty()
	for total := 0; total < 100_000; {
		elements := make([]string, 1+random.IntN(20+total/8))
		for i := range elements {
			elements[i] = strconv.FormatUint(random.Uint64()>>random.IntN(60), 7)
		}
		total += len(elements)
		do(append([]string{"PFADD", "added"}, elements...)...)
		if s, err = add(s, elements); err != nil {
			t.Fatal(err)
		}
		s = expect("added", s)

		var r Registers
		e := Edit(union, 0)
		if err := errors.Join(r.Merge(s), e.Merge(&r, s.Dense())); err != nil {
			t.Fatal(err)
		}
		do("PFMERGE", "merged", "added")
		union = expect("merged", stored(union, e.Change(false)))
	}
}

func TestEstimatesOfRegistersThatNoCountReaches(t *testing.T) {
	for rank, want := range map[byte]int64{0: 0, 40: 12994641697113596, maxRank: math.MaxInt64, registerMask: math.MaxInt64} {
		if got := (*Registers)(bytes.Repeat([]byte{rank}, registerCount)).Estimate(); got != want {
			t.Errorf("registers of rank %d give %d", rank, got)
		}
	}
}

func FuzzCorruptSketches(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, runs := range []string{"", "\x7f", "\x7f\xff\x7f\xff", "\x7f\xff\x80", "\x7f\xfe\x83", "\x80\x80\x80"} {
		f.Add([]byte(runs))
	}
	for range 50 {
		s, _ := add(Empty(), []string{"a", "b", "c", "d", "e", "f"})
		s[headerBytes+random.IntN(len(s)-headerBytes)] = byte(random.Uint32())
		f.Add([]byte(s[headerBytes:]))
	}
	f.Fuzz(func(t *testing.T, runs []byte) {
		s := append(Empty()[:headerBytes], runs...)
		before := slices.Clone(s)
		var r, after Registers
		corrupt := r.Merge(s) != nil
		added, err := add(s, []string{"1", "2", "3", "4", "5", "6", "7", "8"})
		if !bytes.Equal(s, before) || !corrupt && err != nil || err == nil && (after.Merge(added) != nil) != corrupt {
			t.Errorf("corrupt: %t; adding gave %v", corrupt, err)
		}
	})
}
