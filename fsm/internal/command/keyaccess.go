package command

import (
	"slices"
	"strings"

	"tally/fsm/internal/acl"
)

// keyAccess is what a command needs of its first key, and of its others.
type keyAccess struct{ first, others acl.Access }

// oddAccess has the commands that need other than the most that their flags allow: a read to read its keys, and a
// write to read and write them. So a command that is missing here asks for too much, never for too little.
var oddAccess = map[keyAccess]string{
	// These tell only of existence, type or size. Redis counts SISMEMBER among them.
	{acl.Any, acl.Any}: "exists touch type strlen hexists hlen hstrlen llen scard sismember zcard watch sealed",
	// These reply with nothing that a key held.
	{acl.Write, acl.Write}: "set setnx setex psetex mset msetnx msetex append setrange delex del unlink " +
		"expire pexpire expireat pexpireat persist unseal " +
		"hset hmset hsetnx hsetex hdel hexpire hpexpire hexpireat hpexpireat hpersist " +
		"lpush lpushx rpush rpushx linsert lset lrem ltrim sadd srem pfadd " +
		"zadd zrem zremrangebylex zremrangebyrank zremrangebyscore",
	{acl.ReadWrite, acl.Write}: "rename renamenx lmove rpoplpush smove",
	{acl.Read, acl.Write}:      "copy",
	{acl.Write, acl.Read}:      "bitop sdiffstore sinterstore sunionstore zdiffstore zinterstore zunionstore zrangestore",
	{acl.ReadWrite, acl.Read}:  "pfmerge",
}

func accessOf(r *row) keyAccess {
	for access, names := range oddAccess {
		if slices.Contains(strings.Fields(names), r.name) {
			return access
		}
	}
	if r.flags&readOnly != 0 {
		return keyAccess{acl.Read, acl.Read}
	}
	return keyAccess{acl.ReadWrite, acl.ReadWrite}
}

// accessWith is what the command needs when it has these arguments.
func (c *Command) accessWith(args [][]byte) keyAccess {
	has := func(options [][]byte, words ...string) bool {
		return slices.ContainsFunc(options, func(option []byte) bool {
			return slices.ContainsFunc(words, func(word string) bool { return is(option, word) })
		})
	}
	switch {
	case c.name == "set" && has(args[3:], "get", "ifeq", "ifne", "ifdeq", "ifdne"),
		c.name == "delex" && len(args) > 2,
		c.name == "zadd" && has(leadingWords(args[2:]), "incr"):
		return keyAccess{first: acl.ReadWrite}
	case c.name == "bitfield" && !has(args[2:], "set", "incrby"):
		return keyAccess{first: acl.Read}
	}
	return c.access
}

// leadingWords gives ZADD's options: the arguments before the first that can be a score.
func leadingWords(args [][]byte) [][]byte {
	isScore := func(arg []byte) bool { return len(arg) == 0 || lower(arg[0]) < 'a' || is(arg, "inf") }
	if at := slices.IndexFunc(args, isScore); at >= 0 {
		return args[:at]
	}
	return args
}
