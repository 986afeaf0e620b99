package command

import (
	"slices"
	"strings"

	"tally/fsm/internal/acl"
)

var groupCategories = map[string]acl.Categories{
	"string": acl.String, "bitmap": acl.Bitmap, "hash": acl.Hash, "set": acl.Set, "sorted-set": acl.SortedSet,
	"list": acl.List, "hyperloglog": acl.HyperLogLog, "stream": acl.Stream, "generic": acl.Keyspace,
	"scripting": acl.Scripting, "transactions": acl.Transaction, "connection": acl.Connection,
}

const (
	adminCategories = acl.Admin | acl.Dangerous
	slowAdmin       = adminCategories | acl.Slow
	slowConnection  = acl.Connection | acl.Slow
)

// oddCategories has the commands whose categories don't follow from their group and flags.
var oddCategories = map[string]acl.Categories{
	"keys": acl.Keyspace | acl.Reads | acl.Slow | acl.Dangerous, "dbsize": acl.Keyspace | acl.Reads | acl.Fast,
	"wait": slowConnection | acl.Blocking, "waitaof": slowConnection | acl.Blocking,
	"eval_ro": acl.Scripting | acl.Slow, "evalsha_ro": acl.Scripting | acl.Slow,
	"xlen": acl.Reads | acl.Stream | acl.Fast, "xread": acl.Reads | acl.Stream | acl.Slow | acl.Blocking,
	"script": acl.Slow, "client": acl.Slow, "command": slowConnection,
	"info": acl.Slow | acl.Dangerous, "role": adminCategories | acl.Fast,
	"subscribe": acl.PubSub | acl.Slow, "psubscribe": acl.PubSub | acl.Slow,
	"unsubscribe": acl.PubSub | acl.Slow, "punsubscribe": acl.PubSub | acl.Slow,
	"acl|setuser": slowAdmin, "acl|deluser": slowAdmin, "acl|getuser": slowAdmin, "acl|list": slowAdmin,
	"acl|users": slowAdmin, "acl|dryrun": slowAdmin, "acl|log": slowAdmin,
}

// unlistedSubcommands has the subcommands that have no row, because the front end or the operator's side picks them.
// One that is missing here is for admins.
var unlistedSubcommands = map[string]map[string]acl.Categories{
	"client": {
		"id": slowConnection, "setname": slowConnection, "getname": slowConnection, "setinfo": slowConnection,
		"info": slowConnection, "tracking": slowConnection, "caching": slowConnection, "no-touch": slowConnection,
		"help": slowConnection, "list": slowConnection | adminCategories, "no-evict": slowConnection | adminCategories,
	},
	"command": {
		"count": slowConnection, "list": slowConnection, "info": slowConnection, "docs": slowConnection,
		"getkeys": slowConnection, "help": slowConnection,
	},
	"config": {"get": slowAdmin, "set": slowAdmin, "help": acl.Slow},
	// Redis keeps these for admins. Here they are how an ordinary client finds a node.
	"sentinel": {
		"get-master-addr-by-name": slowConnection, "master": slowConnection, "masters": slowConnection,
		"sentinels": slowConnection, "replicas": slowConnection, "slaves": slowConnection, "myid": slowConnection,
		"help": slowConnection,
	},
	"tally": {
		"status": slowConnection, "help": slowConnection, "export": acl.Reads | acl.Slow, "verify": adminCategories,
		"member": adminCategories, "leader": adminCategories, "backup": adminCategories, "audit": adminCategories,
	},
}

func categoriesOf(r *row, group string) acl.Categories {
	if categories, odd := oddCategories[r.name]; odd {
		return categories
	}
	if r.flags&adminOnly != 0 {
		return adminCategories
	}
	categories := groupCategories[group] | acl.Slow
	if r.flags&fast != 0 {
		categories = groupCategories[group] | acl.Fast
	}
	if r.flags&write != 0 {
		categories |= acl.Writes
	}
	if r.flags&readOnly != 0 {
		categories |= acl.Reads
	}
	return categories
}

// Categories are the command's ACL categories.
func (c *Command) Categories() acl.Categories { return c.categories }

// A Permission is what an ACL rule can name: a command, or a subcommand such as "client|list".
type Permission struct {
	Name       string
	Categories acl.Categories
}

// Permission gives the one that decides whether a user may run the command with these arguments.
func (c *Command) Permission(args [][]byte) Permission {
	if c.unlisted == nil || len(args) < 2 {
		return Permission{c.name, c.categories}
	}
	for name, categories := range c.unlisted {
		if is(args[1], name) {
			return Permission{c.name + "|" + name, categories}
		}
	}
	return Permission{c.name, adminCategories}
}

// Permissions lists the level's permissions by name.
func (r *Rules) Permissions() (all []Permission) {
	for _, cmd := range r.commands {
		all = append(all, Permission{cmd.name, cmd.categories})
		for _, sub := range cmd.subcommands {
			all = append(all, Permission{sub.name, sub.categories})
		}
		for name, categories := range cmd.unlisted {
			all = append(all, Permission{cmd.name + "|" + name, categories})
		}
	}
	slices.SortFunc(all, func(a, b Permission) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (r *Rules) isPermission(name string) bool {
	parent, sub, nested := strings.Cut(name, "|")
	cmd := r.byName[parent]
	if cmd == nil || !nested {
		return cmd != nil
	}
	return cmd.unlisted[sub] != 0 || slices.ContainsFunc(cmd.subcommands, func(c *Command) bool { return c.name == name })
}
