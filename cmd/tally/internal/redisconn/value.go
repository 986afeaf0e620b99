package redisconn

import (
	"errors"
	"strings"

	"github.com/gomodule/redigo/redis"

	"tally/internal/reply"
)

// ErrNeedlessPassword means that a password was given to a server that has none.
var ErrNeedlessPassword = errors.New("a password was given, but the server has none")

// Value is a whole reply of RESP2.
type Value struct {
	Kind  reply.Kind
	Int   int64
	Text  string
	Items []Value
}

// Error is an error reply: the server answered, and the connection is still good.
type Error string

func (e Error) Error() string { return string(e) }

// Code is the first word of an error reply, such as "TRYAGAIN", and empty for any other error.
func Code(err error) string {
	refusal, _ := errors.AsType[Error](err)
	code, _, _ := strings.Cut(string(refusal), " ")
	return code
}

func valueOf(answer any) Value {
	switch answer := answer.(type) {
	case int64:
		return Value{Kind: reply.KindInt, Int: answer}
	case string:
		return Value{Kind: reply.KindStatus, Text: answer}
	case []byte:
		return Value{Kind: reply.KindBulk, Text: string(answer)}
	case redis.Error:
		return Value{Kind: reply.KindError, Text: string(answer)}
	case []any:
		items := make([]Value, len(answer))
		for i, item := range answer {
			items[i], answer[i] = valueOf(item), nil // a large reply is not held twice
		}
		return Value{Kind: reply.KindArray, Items: items}
	}
	return Value{Kind: reply.KindNull}
}
