package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"tally/fsm"
)

// AllDatabases as Location.DB stands for every database that has keys.
const AllDatabases = -1

// Location is what the URL of a source says.
type Location struct {
	Addr           string
	User, Password string
	TLS            bool
	DB             int
}

// No error repeats any part of a URL: in a malformed one, the password may be anywhere.
var errURL = errors.New("the source must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS; " +
	"percent-encode a password that has any of / ? # %, or give --source-password")

// ParseURL reads a redis://, rediss://, valkey:// or valkeys:// URL.
func ParseURL(text string) (Location, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return Location{}, errURL
	}
	location := Location{Addr: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "6379")), DB: AllDatabases}
	switch parsed.Scheme {
	case "redis", "valkey":
	case "rediss", "valkeys":
		location.TLS = true
	default:
		return Location{}, errURL
	}
	// As for redis-cli, a lone word before the @ is the password.
	if password, paired := parsed.User.Password(); paired {
		location.User, location.Password = parsed.User.Username(), password
	} else {
		location.Password = parsed.User.Username()
	}
	if path := strings.TrimPrefix(parsed.Path, "/"); path != "" {
		db, err := strconv.ParseUint(path, 10, 31)
		if err != nil {
			return Location{}, errURL
		}
		if db >= fsm.Databases {
			return Location{}, fmt.Errorf("the URL names a database that Tally doesn't have; they go from 0 to %d", fsm.Databases-1)
		}
		location.DB = int(db)
	}
	return location, nil
}
