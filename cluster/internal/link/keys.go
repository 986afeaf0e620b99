package link

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"
)

// These fix the keys that a secret gives, so nodes of different versions need the same values.
const (
	stretchSalt   = "tally cluster secret"
	stretchRounds = 100_000
	keyBytes      = 32
)

var errOtherSecret = errors.New("the other node has a different --cluster-secret")

// Keys protect the traffic between nodes. The zero value protects nothing.
type Keys struct {
	Gossip [][]byte // one for each secret, in their order
	tls    *tls.Config
}

// DeriveKeys turns cluster secrets into the same keys on every node. A node proves itself with its first
// secret, and accepts a peer that does so with any. Empty secrets are left out.
func DeriveKeys(secrets ...string) (keys Keys, err error) {
	var accepted []ed25519.PrivateKey
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		stretched, err := pbkdf2.Key(sha256.New, secret, []byte(stretchSalt), stretchRounds, keyBytes)
		if err != nil {
			return Keys{}, err
		}
		both, err := hkdf.Expand(sha256.New, stretched, "peer link and gossip", 2*keyBytes)
		if err != nil {
			return Keys{}, err
		}
		accepted, keys.Gossip = append(accepted, ed25519.NewKeyFromSeed(both[:keyBytes])), append(keys.Gossip, both[keyBytes:])
	}
	if len(accepted) > 0 {
		keys.tls, err = mutualTLS(accepted[0], accepted)
	}
	return keys, err
}

// mutualTLS knows a peer by its key alone, so there are no names or dates to check.
func mutualTLS(own ed25519.PrivateKey, accepted []ed25519.PrivateKey) (*tls.Config, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(nil, template, template, own.Public(), own)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			isPeers := func(key ed25519.PrivateKey) bool {
				return key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey)
			}
			if len(state.PeerCertificates) == 0 || !slices.ContainsFunc(accepted, isPeers) {
				return errOtherSecret
			}
			return nil
		},
	}, nil
}
