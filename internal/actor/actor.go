// Package actor says who asked for something, for the checks of rights and for the audit trail.
package actor

import (
	"context"
	"net/netip"
)

// An Actor is a user at a client's address. The zero value is the cluster itself.
type Actor struct {
	User string `json:"user"`
	// UserID tells an ACL user from a deleted one of the same name. It is 0 for "default" and "admin".
	UserID uint64         `json:"-"`
	Addr   netip.AddrPort `json:"addr,omitzero"`
}

type key struct{}

// With gives a context whose work is done for an actor.
func With(ctx context.Context, a Actor) context.Context { return context.WithValue(ctx, key{}, a) }

// From gives the actor that With has put into a context, or the cluster itself.
func From(ctx context.Context) Actor {
	a, _ := ctx.Value(key{}).(Actor)
	return a
}
