package keyspace

import (
	"errors"
	"fmt"

	"tally/fsm/internal/journal"
	"tally/internal/ledger"
)

// ErrUnknownPast is wrapped by the errors that say why the journals can't tell what keys held at a time.
var ErrUnknownPast = errors.New("the state at that time is not known")

// A Selection is some of the keys.
type Selection interface {
	// MayHave reports whether any key of a database that starts with prefix could be among them.
	MayHave(db int, prefix []byte) bool
	// Has reports whether a key is among them.
	Has(db int, key []byte) (bool, error)
	// Passed is told of each journal record that is read. An error from it or from Has ends the work.
	Passed() error
}

// EachAt visits the selected items that Each would have visited at an earlier time. It undoes each key's records,
// the newest first, and so holds only one key in memory. It finds ErrUnknownPast before it visits anything.
func (f *Frozen) EachAt(records ledger.Reader, timeMs int64, selected Selection, visit func(Item) error) error {
	if timeMs > f.nowMs {
		return fmt.Errorf("%w: it is in the future; the cluster's clock says %d", ErrUnknownPast, f.nowMs)
	}
	if err := f.checkJournaled(selected); err != nil {
		return err
	}
	var pasts []*past
	for number := range f.databases {
		for _, j := range f.journals.In(number) {
			if selected.MayHave(number, j.Prefix) {
				p := &past{frozen: f, db: &f.databases[number], journal: j, records: records, timeMs: timeMs, selected: selected, visit: visit}
				if err := p.prepare(); err != nil {
					return err
				}
				pasts = append(pasts, p)
			}
		}
	}
	return f.visitPasts(pasts)
}

func (f *Frozen) checkJournaled(selected Selection) error {
	return f.Each(func(item Item) error {
		has, err := selected.Has(item.DB, item.Key)
		if has && f.journals.Covering(item.DB, item.Key) == nil {
			return fmt.Errorf("%w: the key %.200q in database %d has no journal", ErrUnknownPast, item.Key, item.DB)
		}
		return err
	})
}

// visitPasts takes the keys that are stored in one pass over each database, and then those that are gone.
func (f *Frozen) visitPasts(pasts []*past) (err error) {
	byJournal := map[*journal.Journal]*past{}
	for _, p := range pasts {
		byJournal[p.journal] = p
	}
	for number := range f.databases {
		db := &f.databases[number]
		visit := func(r record) bool {
			if p := byJournal[f.journals.Covering(number, r.name)]; p != nil && err == nil {
				err = p.visitKey(r.name)
			}
			return err == nil
		}
		db.keys.ascend(0, visit)
		db.seals.ascend(0, func(seal record) bool {
			_, visited := db.keys.get(seal.code, seal.name)
			return visited || visit(seal)
		})
	}
	for _, p := range pasts {
		if err == nil {
			err = p.visitGone()
		}
	}
	return err
}

// A past is the keys of one journal at an earlier time.
type past struct {
	frozen   *Frozen
	db       *frozenDB
	journal  *journal.Journal
	records  ledger.Reader
	timeMs   int64
	selected Selection
	visit    func(Item) error
	prefixes pastPrefixes
}

// later is the records that came after the time, the newest first.
func (p *past) later() journal.Span {
	return journal.Span{From: journal.ID{Ms: uint64(p.timeMs) + 1}, To: journal.MaxID(), Reverse: true}
}

// scan visits the records of a span, or only those of one key unless that is nil.
func (p *past) scan(key []byte, span journal.Span, visit func(journal.ID, *journal.Record) error) (err error) {
	step := func(id journal.ID, r *journal.Record) bool {
		if err = p.selected.Passed(); err == nil {
			err = visit(id, r)
		}
		return err == nil
	}
	var damage error
	if key == nil {
		damage = p.journal.Range(p.records, span, step)
	} else {
		damage = p.journal.History(p.records, key, span, step)
	}
	return errors.Join(err, unreadable(damage))
}

func unreadable(damage error) error {
	if damage == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ledger.ErrFailed, damage)
}

// prepare checks that every later change can be undone, and works out the sealed prefixes.
func (p *past) prepare() error {
	j := p.journal
	if p.timeMs < j.SinceMs {
		return fmt.Errorf("%w: the journal %q in database %d reaches back only to %d", ErrUnknownPast, j.Name, j.DB, j.SinceMs)
	}
	for _, gap := range j.Gaps {
		if gap.FromMs < p.timeMs && uint64(p.timeMs) < gap.Until.Ms {
			return fmt.Errorf("%w: a restore or a recovery has lost what the journal %q held from %d to %d", ErrUnknownPast, j.Name, gap.FromMs, gap.Until.Ms)
		}
	}
	p.prefixes = newPastPrefixes(&p.db.prefixes)
	err := p.scan(nil, p.later(), func(_ journal.ID, r *journal.Record) error {
		if r.Prefix != nil {
			p.prefixes.undo(r)
		}
		if !lacksOld(r) {
			return nil
		}
		has, err := p.selected.Has(j.DB, r.Key)
		if has {
			return fmt.Errorf("%w: the key %.200q in database %d has since lost a value that its journal can't hold", ErrUnknownPast, r.Key, j.DB)
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.prefixes.settle(func(visit func(journal.ID, *journal.Record) error) error {
		return p.scan(nil, journal.Span{To: journal.ID{Ms: uint64(p.timeMs), Seq: journal.MaxID().Seq}}, visit)
	})
}

func (p *past) visitKey(name []byte) error {
	if has, err := p.selected.Has(p.journal.DB, name); !has {
		return err
	}
	key := p.storedKey(name)
	err := p.scan(journal.Present(name), p.later(), func(_ journal.ID, r *journal.Record) error { return key.undo(r) })
	if err != nil {
		return err
	}
	clockMs, suspended := p.prefixes.clock(name, p.timeMs)
	return key.each(Item{DB: p.journal.DB, Key: name}, clockMs, suspended, p.visit)
}

// visitGone visits the keys of which nothing is stored any more, each at its newest record.
func (p *past) visitGone() error {
	return p.scan(nil, p.later(), func(id journal.ID, r *journal.Record) error {
		if r.Key == nil || r.Op == journal.OpSet {
			return nil
		}
		code := p.frozen.seed.code(r.Key)
		_, stored := p.db.keys.get(code, r.Key)
		if _, sealed := p.db.seals.get(code, r.Key); stored || sealed {
			return nil
		}
		newest := true
		damage := p.journal.History(p.records, r.Key, journal.Span{From: id.Next(), To: journal.MaxID()}, func(journal.ID, *journal.Record) bool {
			newest = false
			return false
		})
		if damage != nil || !newest {
			return unreadable(damage)
		}
		return p.visitKey(r.Key)
	})
}
