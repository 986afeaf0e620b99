package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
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

	hasExpireTime     bool // Redis 7.0 and later give a deadline exactly
	hasFieldDeadlines bool // Redis 7.4 and later
}

func openSource(ctx context.Context, options Options) (*source, error) {
	s := &source{options: options}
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

// inspect refuses a source that can't be copied whole, and returns the databases to copy and their number of keys.
func (s *source) inspect(targetClusterID string) (databases []int, keys int64, err error) {
	answer, err := s.conn.Do("INFO")
	if err != nil {
		return nil, 0, err
	}
	info := parseInfo(answer.Text)
	switch mode := info["redis_mode"] + info["server_mode"]; {
	case info["cluster_enabled"] == "1" || strings.Contains(mode, "cluster"):
		return nil, 0, fmt.Errorf("%w: it runs in cluster mode, where one node holds only part of the keys; nothing was copied", remote.ErrRefused)
	case strings.Contains(mode, "sentinel"):
		return nil, 0, fmt.Errorf("%w: it is a Sentinel; give the address of its primary", remote.ErrRefused)
	case info["tally_version"] != "":
		status, err := remote.StatusOf(s.conn)
		if err != nil {
			return nil, 0, err
		}
		if status.ClusterID == targetClusterID {
			return nil, 0, fmt.Errorf("%w: it is a node of the target cluster", remote.ErrRefused)
		}
	}
	if !strings.Contains(answer.Text, "# Keyspace") && s.options.Source.DB == AllDatabases {
		return nil, 0, errors.New("its INFO lists no databases; name one in the URL")
	}
	if s.hasExpireTime, err = s.knows("PEXPIRETIME", "probe"); err != nil {
		return nil, 0, err
	}
	if s.hasFieldDeadlines, err = s.knows("HPEXPIRETIME", "probe", "FIELDS", "1", "probe"); err != nil {
		return nil, 0, err
	}
	return selectDatabases(info, s.options.Source.DB)
}

func parseInfo(text string) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = value
		}
	}
	return info
}

func selectDatabases(info map[string]string, only int) (databases []int, total int64, err error) {
	for name, value := range info {
		var db uint16
		var keys int64
		if _, err := fmt.Sscanf(name+" "+value, "db%d keys=%d", &db, &keys); err != nil || (only != AllDatabases && only != int(db)) {
			continue
		}
		if db >= fsm.Databases {
			return nil, 0, fmt.Errorf("%w: it has keys in database %d, and Tally's go from 0 to %d; name one of those in the URL",
				remote.ErrRefused, db, fsm.Databases-1)
		}
		databases, total = append(databases, int(db)), total+keys
	}
	if only != AllDatabases {
		return []int{only}, total, nil
	}
	slices.Sort(databases)
	return databases, total, nil
}

// knows tries a command. One that exists but is forbidden is an error: deadlines must not be dropped in silence.
func (s *source) knows(args ...string) (bool, error) {
	_, err := s.conn.Do(args...)
	switch {
	case err == nil || redisconn.Code(err) == "WRONGTYPE":
		return true, nil
	case strings.HasPrefix(err.Error(), "ERR unknown command"):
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
	types, err := commands.mustRun()
	if err != nil {
		return err
	}
	for i, it := range items {
		switch it.kind, it.outcome = types[i].Text, pending; it.kind {
		case typeString:
			commands.add("STRLEN", it.key)
		case typeHash:
			commands.add("HLEN", it.key)
		case typeNone:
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
		if it.length > maxPayloadBytes || (it.kind == typeHash && it.length > maxHashFields) {
			it.outcome, it.length = TooLarge, 0
		}
	}
	return nil
}
