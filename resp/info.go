package resp

import (
	"fmt"
	"os"
	"runtime"
	runtimemetrics "runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// A report is the text of one INFO reply.
type report struct {
	conn   *conn
	server *Server
	clusterView
	text []byte
}

var infoSections = []struct {
	title string
	write func(*report)
}{
	{"Server", (*report).process},
	{"Clients", (*report).clients},
	{"Memory", (*report).memory},
	{"Persistence", (*report).persistence},
	{"Stats", (*report).stats},
	{"Replication", (*report).replication},
	{"Raft", (*report).raft},
	{"CPU", (*report).cpu},
	{"Errorstats", (*report).errors},
	{"Cluster", func(r *report) { r.number("cluster_enabled", 0) }},
	{"Keyspace", (*report).keyspace},
}

func (c *conn) info(args [][]byte) {
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return is(arg, name) })
	}
	all := len(args) == 1 || asked("default") || asked("all") || asked("everything")
	r := report{conn: c, server: c.server, clusterView: c.server.viewCluster()}
	for _, section := range infoSections {
		if !all && !asked(section.title) {
			continue
		}
		if len(r.text) > 0 {
			r.text = append(r.text, "\r\n"...)
		}
		r.text = fmt.Appendf(r.text, "# %s\r\n", section.title)
		section.write(&r)
	}
	c.out = c.protocol.Verbatim(c.out, "txt", r.text)
}

// field keeps a value, such as a node's name, on its own line.
func (r *report) field(name, value string) {
	r.text = fmt.Appendf(r.text, "%s:%s\r\n", name, strings.Join(strings.FieldsFunc(value, unicode.IsControl), " "))
}

func (r *report) number(name string, value int) { r.field(name, strconv.Itoa(value)) }

func (r *report) total(name string, value uint64) { r.field(name, strconv.FormatUint(value, 10)) }

func (r *report) size(name string, bytes uint64) {
	r.total(name, bytes)
	r.field(name+"_human", strings.NewReplacer(" ", "", "iB", "").Replace(humanize.IBytes(bytes)))
}

func (r *report) process() {
	uptime := time.Since(r.server.started)
	r.field("redis_version", redisVersion)
	r.field("tally_version", r.server.config.Version)
	r.field("redis_mode", "standalone")
	r.field("os", runtime.GOOS+" "+runtime.GOARCH)
	r.number("arch_bits", strconv.IntSize)
	r.number("process_id", os.Getpid())
	r.field("run_id", r.status.ID)
	r.field("tcp_port", r.conn.port())
	r.total("server_time_usec", uint64(time.Now().UnixMicro()))
	r.number("uptime_in_seconds", int(uptime/time.Second))
	r.number("uptime_in_days", int(uptime/(24*time.Hour)))
}

func (r *report) clients() {
	r.number("connected_clients", r.server.clientCount())
	r.number("maxclients", r.server.config.MaxClients)
	r.number("blocked_clients", 0)
}

func (r *report) memory() {
	samples := []runtimemetrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	runtimemetrics.Read(samples)
	r.size("used_memory", r.status.State.MemoryBytes)
	r.size("used_memory_rss", samples[0].Value.Uint64()-samples[1].Value.Uint64())
	r.size("maxmemory", r.status.MaxMemoryBytes)
	r.field("maxmemory_policy", "noeviction")
	r.number("mem_clients_normal", r.server.inputPool.UsedBytes()+r.server.replyPool.UsedBytes())
	r.number("number_of_cached_scripts", r.status.State.Scripts)
}

func (r *report) persistence() {
	r.number("loading", 0)
	r.number("rdb_bgsave_in_progress", 0)
	r.number("aof_enabled", 1)
	r.number("aof_rewrite_in_progress", 0)
	r.size("ledger_disk", r.status.LedgerDiskBytes)
}

func (r *report) stats() {
	m, state := r.server.metrics, &r.status.State
	var errorReplies uint64
	for _, count := range m.errors {
		errorReplies += count.Load()
	}
	r.total("total_connections_received", m.connections.Load())
	r.total("total_commands_processed", m.commandsServed.Load())
	r.total("rejected_connections", m.rejections.Load())
	r.total("expired_keys", state.ExpiredKeys)
	r.number("evicted_keys", 0)
	r.total("total_error_replies", errorReplies)
	r.number("once_ids", state.OnceIDs)
	r.total("once_repeats", state.OnceRepeats)
	r.total("once_conflicts", state.OnceConflicts)
	r.number("once_ids_in_memory", state.OnceIDsInMemory)
	r.number("sealed_keys", state.SealedKeys)
	r.number("sealed_prefixes", state.SealedPrefixes)
	r.number("journals", state.Journals)
	r.number("journal_records", state.JournalRecords)
}

func (r *report) raft() {
	r.field("raft_name", r.status.Name)
	r.field("raft_role", r.status.Role)
	r.field("raft_leader", r.status.Leader)
	r.number("raft_voters", r.status.Voters)
	r.total("raft_term", r.status.Term)
	r.total("raft_applied_index", r.status.AppliedIndex)
}

func (r *report) cpu() {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		r.field("used_cpu_sys", fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		r.field("used_cpu_user", fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
}

func (r *report) errors() {
	for _, code := range errorCodes {
		if count := r.server.metrics.errors[code].Load(); count > 0 {
			r.field("errorstat_"+code, fmt.Sprintf("count=%d", count))
		}
	}
}

func (r *report) keyspace() {
	for db, counts := range r.status.State.Databases {
		if counts.Keys > 0 {
			r.field(fmt.Sprintf("db%d", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", counts.Keys, counts.Expiring))
		}
	}
}
