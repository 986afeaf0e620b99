package main

import (
	"fmt"
	"math/rand/v2"
)

const (
	minEvents = 1000
	maxEvents = 5_000_000
	customers = 100
)

var centsPerUnit = map[string]int64{"api_calls": 2, "gb_stored": 15}

// An event is one piece of usage. Its ID comes from where it happened, so every delivery has the same one.
type event struct {
	id, customer, meter string
	amount              int64
	period              string // of the event's own time
}

// A line is one line of one invoice.
type line struct{ key, meter string }

func (e event) lineIn(period string) line { return line{"usage:" + period + ":" + e.customer, e.meter} }

// A charge is what one event or correction must add to one line.
type charge struct {
	id     string
	line   line
	amount int64
}

// A month is made-up usage, the order in which a queue delivers it, and what must come of it.
type month struct {
	events                  []event
	beforeClose, afterClose []event // with duplicates
	onTime, late            int
	correction              charge
	charges                 map[string]charge // by ID; worked out without Tally
}

func newMonth(events int) *month {
	random := rand.New(rand.NewPCG(2026, 11))
	m := &month{charges: map[string]charge{}}
	for i := range events {
		e := event{
			id: fmt.Sprint("evt:", i), customer: fmt.Sprintf("customer-%02d", random.IntN(customers)),
			meter: []string{"api_calls", "gb_stored"}[random.IntN(2)], amount: 1 + random.Int64N(50), period: november,
		}
		billedIn := december
		switch kind := random.IntN(100); {
		case kind < 85:
			m.beforeClose, billedIn = append(m.beforeClose, e), november
			m.onTime++
		case kind < 90:
			m.afterClose = append(m.afterClose, e)
			m.late++
		default:
			e.period = december
			m.afterClose = append(m.afterClose, e)
		}
		// One in ten comes twice. Half of the duplicates of a counted event come after the close.
		if twice := random.IntN(20); twice == 0 && billedIn == november {
			m.beforeClose = append(m.beforeClose, e)
		} else if twice <= 1 {
			m.afterClose = append(m.afterClose, e)
		}
		m.events, m.charges[e.id] = append(m.events, e), charge{e.id, e.lineIn(billedIn), e.amount}
	}
	m.correction = charge{id: "credit-note:1", line: m.beforeClose[0].lineIn(november), amount: -m.beforeClose[0].amount}
	m.charges[m.correction.id] = m.correction
	for _, deliveries := range [][]event{m.beforeClose, m.afterClose} {
		random.Shuffle(len(deliveries), func(i, j int) { deliveries[i], deliveries[j] = deliveries[j], deliveries[i] })
	}
	return m
}

func (m *month) totals() map[line]int64 {
	totals := map[line]int64{}
	for _, c := range m.charges {
		totals[c.line] += c.amount
	}
	return totals
}
