package importer

import (
	"slices"

	"tally/cmd/tally/internal/redisconn"
)

// The types that are copied, and the one that TYPE gives a missing key.
const (
	typeString    = "string"
	typeHash      = "hash"
	typeList      = "list"
	typeSet       = "set"
	typeSortedSet = "zset"
	typeNone      = "none"
)

// A form is the commands by which a type is copied.
type form struct {
	length, read, write string
	readOptions         []string // follow the key
	hasName, hasValue   bool     // what its fields have; a reply has them in this order
}

var forms = map[string]form{
	typeString:    {length: "STRLEN", read: "GET", write: "SET"},
	typeHash:      {length: "HLEN", read: "HGETALL", write: "HSET", hasName: true, hasValue: true},
	typeList:      {length: "LLEN", read: "LRANGE", readOptions: []string{"0", "-1"}, write: "RPUSH", hasValue: true},
	typeSet:       {length: "SCARD", read: "SMEMBERS", write: "SADD", hasName: true},
	typeSortedSet: {length: "ZCARD", read: "ZRANGE", readOptions: []string{"0", "-1", "WITHSCORES"}, write: "ZADD", hasName: true, hasValue: true},
}

func (f form) readCommand(key string) []string {
	return slices.Concat([]string{f.read, key}, f.readOptions)
}

func (f form) wordsPerField() int {
	if f.hasName && f.hasValue {
		return 2
	}
	return 1
}

func (f form) parse(words []redisconn.Value) []field {
	step := f.wordsPerField()
	fields := make([]field, len(words)/step)
	for i := range fields {
		if f.hasName {
			fields[i].name = words[step*i].Text
		}
		if f.hasValue {
			fields[i].value = words[step*i+step-1].Text
		}
	}
	return fields
}

func (f form) writeCommand(key string, fields []field) []string {
	command := append(make([]string, 0, 2+f.wordsPerField()*len(fields)), f.write, key)
	for _, field := range fields {
		switch {
		case !f.hasName:
			command = append(command, field.value)
		case !f.hasValue:
			command = append(command, field.name)
		case f.write == "ZADD":
			command = append(command, field.value, field.name)
		default:
			command = append(command, field.name, field.value)
		}
	}
	return command
}
