package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"tally/internal/client"
)

const (
	revokeEvery = time.Second
	// revocationHeld is counted each time a node refuses a user whom it had let in.
	revocationHeld = "revocation-held"
)

// A revocation takes something from the user NAME, after which none of the tries may succeed. Each of its
// commands can be sent twice, or be applied late.
type revocation struct{ commands, tries []string }

func revocations() []revocation {
	onKeys := []string{"GET NAME", "INCR NAME", "ONCE NAME INCR NAME", "EVAL return(redis.call('GET','NAME')) 0"}
	all := append([]string{"PING", "MULTI"}, onKeys...)
	return []revocation{
		{[]string{"ACL SETUSER NAME resetkeys"}, onKeys},
		{[]string{"ACL SETUSER NAME -@all"}, all},
		{[]string{"ACL SETUSER NAME resetpass"}, []string{"AUTH NAME secret"}},
		{[]string{"ACL DELUSER NAME"}, append([]string{"AUTH NAME secret"}, all...)},
		{[]string{"ACL DELUSER NAME", "ACL SETUSER NAME on >secret ~NAME +@all"}, all},
	}
}

// A revoker makes one user after another, signs each in on every node, revokes something through one node, and
// at once tries it through all.
type revoker struct {
	w      *world
	random *rand.Rand
	user   string
}

func (w *world) revoke() {
	r := revoker{w: w, random: rand.New(rand.NewPCG(uint64(w.scenario.Seed), 0))}
	for number := 0; ; number++ {
		time.Sleep(max(revokeEvery, w.scenario.ClientPause))
		// A grant that got no answer could be applied after the revocation, so its user is not used.
		if r.user = fmt.Sprint("user-", number); r.administer("ACL SETUSER NAME on >secret ~NAME +@all") {
			r.check(revocations()[r.random.IntN(len(revocations()))])
			r.administer("ACL DELUSER NAME")
		}
	}
}

func (r *revoker) do(conn *client.Conn, line string) error {
	_, err := conn.Do(strings.Fields(strings.ReplaceAll(line, "NAME", r.user))...)
	return err
}

// administer runs a command through some node, and reports whether it was acknowledged.
func (r *revoker) administer(line string) bool {
	for _, at := range r.random.Perm(len(r.w.machines)) {
		if conn := connectToWrite(r.w.machines[at]); conn != nil {
			defer conn.Close()
			return r.do(conn, line) == nil
		}
	}
	return false
}

// connectToWrite gives nil for a machine that is down, or on which a stuck write would hold up reads.
func connectToWrite(m *machine) *client.Conn {
	if m.condition.Load().readOnly {
		return nil
	}
	conn, _ := m.Connect()
	return conn
}

func (r *revoker) check(revoked revocation) {
	conns := make([]*client.Conn, len(r.w.machines))
	var all sync.WaitGroup
	for i, m := range r.w.machines {
		all.Go(func() {
			if conns[i] = connectToWrite(m); conns[i] != nil && r.do(conns[i], "AUTH NAME secret") != nil {
				conns[i].Close()
				conns[i] = nil
			}
		})
	}
	all.Wait()
	acknowledged := true
	for _, line := range revoked.commands {
		acknowledged = acknowledged && r.administer(line)
	}
	for i, m := range r.w.machines {
		if conn, try := conns[i], revoked.tries[r.random.IntN(len(revoked.tries))]; conn != nil {
			all.Go(func() {
				defer conn.Close()
				if acknowledged && !m.condition.Load().readOnly {
					r.judge(m, revoked, try, r.do(conn, try))
				}
			})
		}
	}
	all.Wait()
}

func (r *revoker) judge(m *machine, revoked revocation, try string, err error) {
	switch refusal, _ := errors.AsType[client.Error](err); {
	case err == nil:
		r.w.violate("a revocation did not hold: %s served %s %q after %q", m, r.user, try, revoked.commands)
	case refusal.Code() == "NOPERM", refusal.Code() == "WRONGPASS":
		r.w.journal.countEvent(revocationHeld)
	}
}
