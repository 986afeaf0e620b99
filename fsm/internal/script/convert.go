package script

import (
	"fmt"
	"strings"

	"tally/fsm/internal/number"
	"tally/fsm/internal/script/vm"
	"tally/internal/reply"
)

// maxReplyDepth bounds the nesting of a script's reply, and so ends a cyclic one.
const maxReplyDepth = 100

// The fields that make a table stand for a reply other than an array.
var (
	keyErr       vm.Value = vm.String("err")
	keyOK        vm.Value = vm.String("ok")
	keyDouble    vm.Value = vm.String("double")
	keyBigNumber vm.Value = vm.String("big_number")
	keyVerbatim  vm.Value = vm.String("verbatim_string")
	keyFormat    vm.Value = vm.String("format")
	keyString    vm.Value = vm.String("string")
	keyMap       vm.Value = vm.String("map")
	keySet       vm.Value = vm.String("set")
)

// readValue converts the first of a command's replies to Lua.
func (r *Runner) readValue(in []byte) (v vm.Value, rest []byte) {
	t := r.thread
	t.Spend(2)
	element, rest := reply.Next(in)
	switch element.Kind {
	case reply.KindInt:
		return vm.Number(element.Int), rest
	case reply.KindBulk:
		return t.NewString(element.Text), rest
	case reply.KindStatus:
		return t.NewRecord(keyOK, t.NewString(element.Text)), rest
	case reply.KindError:
		return t.NewRecord(keyErr, t.NewString(element.Text)), rest
	case reply.KindBool:
		return vm.Bool(element.Int != 0), rest
	case reply.KindDouble:
		n, _ := t.ParseNumber(string(element.Text))
		return t.NewRecord(keyDouble, vm.Number(n)), rest
	case reply.KindBigNumber:
		return t.NewRecord(keyBigNumber, t.NewString(element.Text)), rest
	case reply.KindVerbatim:
		verbatim := t.NewRecord(keyString, t.NewString(element.Text[len("txt:"):]))
		t.RawSet(verbatim, keyFormat, t.NewString(element.Text[:len("txt")]))
		return t.NewRecord(keyVerbatim, verbatim), rest
	case reply.KindMap:
		return r.readPairs(keyMap, element, rest)
	case reply.KindSet:
		return r.readPairs(keySet, element, rest)
	case reply.KindArray, reply.KindPush:
		list := t.NewTable(element.Children())
		for range element.Children() {
			v, rest = r.readValue(rest)
			t.Append(list, v)
		}
		return list, rest
	}
	if r.callProtocol == reply.RESP2 {
		return vm.Bool(false), rest
	}
	return vm.Nil, rest
}

// readPairs converts a map, or a set, whose members become keys with the value true.
func (r *Runner) readPairs(field vm.Value, header reply.Element, rest []byte) (vm.Value, []byte) {
	pairs := r.thread.NewTable(0)
	for range header.Int {
		var key vm.Value
		value := vm.Value(vm.Bool(true))
		if key, rest = r.readValue(rest); header.Kind == reply.KindMap {
			value, rest = r.readValue(rest)
		}
		r.thread.RawSet(pairs, key, value)
	}
	return r.thread.NewRecord(field, pairs), rest
}

// writeValue appends a script's result to r.out.
func (r *Runner) writeValue(v vm.Value, depth int) {
	r.thread.Spend(1)
	switch v := v.(type) {
	case vm.Number:
		r.out = reply.Int(r.out, vm.Truncate(float64(v)))
	case vm.String:
		r.out = reply.BulkString(r.out, r.fitting(v))
	case vm.Bool:
		switch {
		case r.callProtocol == reply.RESP3:
			r.out = r.in.Protocol.Bool(r.out, bool(v))
		case bool(v):
			r.out = reply.Int(r.out, 1)
		default:
			r.out = r.in.Protocol.Null(r.out)
		}
	case *vm.Table:
		if depth > maxReplyDepth {
			refuse(r.thread, fmt.Sprintf("script ran, but its reply exceeds the limit of %d levels of nesting", maxReplyDepth))
		}
		r.thread.Spend(2)
		if !r.writeScalar(v) {
			r.writeAggregate(v, depth)
		}
	default:
		r.out = r.in.Protocol.Null(r.out)
	}
	r.fitting("")
}

// fitting returns text if the reply has room for it.
func (r *Runner) fitting(text vm.String) string {
	if len(r.out)+len(text) > r.replyEnd {
		refuse(r.thread, fmt.Sprintf("script ran, but its reply exceeds the limit of %d bytes", r.in.MaxReplyBytes))
	}
	r.thread.SpendBytes(len(text))
	return string(text)
}

// writeScalar appends a table such as {ok=...}, and reports whether it was one.
func (r *Runner) writeScalar(table *vm.Table) bool {
	verbatim, _ := table.Field(keyVerbatim).(*vm.Table)
	format, hasFormat := verbatim.Field(keyFormat).(vm.String)
	if text, ok := table.Field(keyErr).(vm.String); ok {
		r.out = reply.Error(r.out, strings.TrimRight(untilZero(r.fitting(text)), "\r\n"))
	} else if text, ok := table.Field(keyOK).(vm.String); ok {
		r.out = reply.Status(r.out, untilZero(r.fitting(text)))
	} else if n, ok := table.Field(keyDouble).(vm.Number); ok {
		r.thread.Spend(3)
		r.out = r.in.Protocol.Double(r.out, number.AppendShortest(nil, float64(n)))
	} else if text, ok := table.Field(keyBigNumber).(vm.String); ok {
		r.out = r.in.Protocol.BigNumber(r.out, []byte(lineBreaks.Replace(r.fitting(text))))
	} else if text, ok := verbatim.Field(keyString).(vm.String); ok && hasFormat {
		letters := untilZero(string(format[:min(len(format), 3)]))
		r.out = r.in.Protocol.Verbatim(r.out, (letters + "   ")[:3], []byte(r.fitting(text)))
	} else {
		return false
	}
	return true
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// writeAggregate appends a map, a set, or else an array of the items before the first nil.
func (r *Runner) writeAggregate(table *vm.Table, depth int) {
	if pairs, ok := table.Field(keyMap).(*vm.Table); ok {
		r.out = r.in.Protocol.Map(r.out, r.countPairs(pairs))
		for key, value := range r.thread.Pairs(pairs) {
			r.writeValue(key, depth+1)
			r.writeValue(value, depth+1)
		}
		return
	}
	if members, ok := table.Field(keySet).(*vm.Table); ok {
		r.out = r.in.Protocol.Set(r.out, r.countPairs(members))
		for member := range r.thread.Pairs(members) {
			r.writeValue(member, depth+1)
		}
		return
	}
	length := 0
	for table.At(length+1) != vm.Nil {
		length++
	}
	r.thread.SpendValues(length)
	r.out = reply.Array(r.out, length)
	for i := range length {
		r.writeValue(table.At(i+1), depth+1)
	}
}

func (r *Runner) countPairs(table *vm.Table) (count int) {
	for range r.thread.Pairs(table) {
		count++
	}
	return count
}

// untilZero ends text where C would.
func untilZero(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}
