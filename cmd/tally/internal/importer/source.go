package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/fsm"
)

// scanCount is how many keys one step of SCAN looks at.
const scanCount = 1000

// A source is the server that is copied. It is sent no command that writes.
type source struct {
	options Options
	conn    *redisconn.Conn
	detach  func() bool
	db      int

	start          info // what it said of itself before anything was read
	minPrimaryWait time.Duration

	hasExpireTime     bool // Redis 7.0 and later give a deadline exactly
	hasFieldDeadlines bool // Redis 7.4 and later
}

func openSource(ctx context.Context, options Options) (*source, error) {
	s := &source{options: options, minPrimaryWait: minPrimaryWait}
	return s, s.dial(ctx)
}

func (s *source) dial(ctx context.Context) error {
	location := s.options.Source
	conn, err := redisconn.Dial(ctx, location.Addr, redisconn.Options{
		User: location.User, Password: location.Password, TLS: s.options.SourceTLS, Timeout: s.options.Target.Options.Timeout,
	})
	if err != nil {
		return err
	}
	s.conn, s.detach = conn, context.AfterFunc(ctx, conn.Close)
	return nil
}

func (s *source) close() {
	s.detach()
	s.conn.Close()
}

func (s *source) use(db int) error {
	s.db = db
	_, err := s.conn.Do("SELECT", strconv.Itoa(db))
	return err
}

// inspect finds out which commands the source has, and returns the databases to copy and their number of keys.
func (s *source) inspect(now info) (databases []int, keys int64, err error) {
	if _, listed := now["# Keyspace"]; !listed && s.options.Source.DB == AllDatabases {
		return nil, 0, errors.New("its INFO lists no databases; name one in the URL")
	}
	if s.hasExpireTime, err = s.knows("PEXPIRETIME"); err != nil {
		return nil, 0, err
	}
	if s.hasFieldDeadlines, err = s.knows("HPEXPIRETIME"); err != nil {
		return nil, 0, err
	}
	return selectDatabases(now, s.options.Source.DB)
}

func selectDatabases(fields info, only int) (databases []int, total int64, err error) {
	for name, value := range fields {
		var db uint16
		var keys int64
		if _, err := fmt.Sscanf(name+" "+value, "db%d keys=%d", &db, &keys); err != nil || (only != AllDatabases && only != int(db)) {
			continue
		}
		if db >= fsm.Databases {
			return nil, 0, refusal(fmt.Sprintf("it has keys in database %d, and Tally's go from 0 to %d; name one of those in the URL",
				db, fsm.Databases-1))
		}
		databases, total = append(databases, int(db)), total+keys
	}
	if only != AllDatabases {
		return []int{only}, total, nil
	}
	slices.Sort(databases)
	return databases, total, nil
}

// knows tries a command without arguments, since the user may have no right to a key that we make up.
// Only a plain answer counts: deadlines must not be dropped in silence.
func (s *source) knows(command string) (bool, error) {
	_, err := s.conn.Do(command)
	switch {
	case err == nil || strings.HasPrefix(err.Error(), "ERR wrong number of arguments"):
		return true, nil
	case unknownCommand(err):
		return false, nil
	}
	return false, err
}

// scan returns the next keys, surveyed.
func (s *source) scan(cursor string) (page []*item, next string, err error) {
	keys, next, err := scanPage(s.conn, cursor, s.options.Match)
	if err != nil {
		return nil, "", err
	}
	for _, key := range keys {
		page = append(page, &item{db: s.db, key: key.Text})
	}
	return page, next, s.survey(page)
}

// survey finds each key's type and length, and leaves pending only those worth reading.
func (s *source) survey(items []*item) error {
	commands := pipeline{conn: s.conn}
	for _, it := range items {
		commands.add("TYPE", it.key)
	}
	types, err := commands.run()
	if err != nil {
		return err
	}
	for i, it := range items {
		// SCAN also gives the keys that the user may not read.
		if err := firstError(types[i]); err != nil {
			return fmt.Errorf("key %.*q: %w", maxExampleKeyBytes, it.key, err)
		}
		it.kind, it.outcome = types[i].Text, pending
		switch form, known := forms[it.kind]; {
		case known:
			commands.add(form.length, it.key)
		case it.kind == typeNone:
			it.outcome = Vanished
		default:
			it.outcome = Unsupported
		}
	}
	lengths, err := commands.run()
	if err != nil {
		return err
	}
	for i, it := range with(pending, items) {
		// A key that has changed its type meanwhile is noticed when it is read.
		if err := firstError(lengths[i]); err != nil && redisconn.Code(err) != "WRONGTYPE" {
			return err
		}
		it.length = lengths[i].Int
		if (it.kind == typeString && it.length > maxPayloadBytes) || (it.kind == typeHash && it.length > maxAtomicFields) {
			it.outcome, it.length = TooLarge, 0
		}
	}
	return nil
}
