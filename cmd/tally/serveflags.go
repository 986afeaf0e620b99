package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"tally/cluster"
	"tally/resp"
)

// A short secret can be guessed from recorded traffic.
const advisedSecretBytes = 16

type serveCmd struct {
	Data     string     `default:"./tally-data" placeholder:"DIR" help:"Data directory (${default})."`
	Name     string     `default:"${hostname}" placeholder:"NAME" help:"This node's name, unique in its cluster (the host name)."`
	LogLevel slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (${default})."`

	Listen          string `group:"Addresses" default:"127.0.0.1:6379" help:"Clients and the operator's commands."`
	PeerListen      string `group:"Addresses" default:"127.0.0.1:7379" help:"Raft and forwarding."`
	GossipListen    string `group:"Addresses" default:"127.0.0.1:7946" help:"Finding other nodes, TCP and UDP."`
	HTTPListen      string `group:"Addresses" default:"127.0.0.1:8379" name:"http-listen" help:"/metrics, /healthz, /readyz and the status page."`
	Advertise       string `group:"Addresses" placeholder:"HOST" help:"The host at which other nodes reach this one."`
	AdvertiseClient string `group:"Addresses" placeholder:"HOST:PORT" help:"The address that Sentinel replies give for this node."`

	Join            []string `group:"Cluster" placeholder:"HOST:PORT" help:"Gossip addresses of other nodes. It may include this one."`
	BootstrapExpect int      `group:"Cluster" placeholder:"N" help:"Found a cluster once exactly N new nodes see each other."`
	ClusterName     string   `group:"Cluster" placeholder:"NAME" help:"Nodes with different cluster names refuse each other. A node without one agrees with any."`
	ReplaceDamaged  bool     `group:"Cluster" help:"On damage, set the files aside and join as a new member, once the others are seen to commit."`

	ClusterSecret     string `group:"Security" placeholder:"SECRET" help:"Protects the traffic between nodes. Needed beyond loopback."`
	ClusterSecretFile string `group:"Security" placeholder:"FILE" help:"Read the cluster secret from a file."`
	Password          string `group:"Security" placeholder:"SECRET" help:"The clients' password. Needed beyond loopback."`
	PasswordFile      string `group:"Security" placeholder:"FILE" help:"Read the password from a file."`
	AdminPassword     string `group:"Security" placeholder:"SECRET" help:"Password of the user admin, who alone may then change members, users and journals, back up, flush, unseal and amend."`
	AdminPasswordFile string `group:"Security" placeholder:"FILE" help:"Read the admin password from a file."`
	NoPassword        bool   `group:"Security" help:"Serve clients beyond loopback without a password."`
	TLSCert           string `group:"Security" name:"tls-cert" placeholder:"FILE" help:"Certificate for the client port, in PEM. Reloaded when it changes."`
	TLSKey            string `group:"Security" name:"tls-key" placeholder:"FILE" help:"Its private key."`

	SecondClusterSecret     string `group:"Changing a secret" placeholder:"SECRET" help:"Accepted from other nodes beside --cluster-secret."`
	SecondClusterSecretFile string `group:"Changing a secret" placeholder:"FILE" help:"Read it from a file."`
	SecondPassword          string `group:"Changing a secret" placeholder:"SECRET" help:"Accepted beside --password."`
	SecondPasswordFile      string `group:"Changing a secret" placeholder:"FILE" help:"Read it from a file."`
	SecondAdminPassword     string `group:"Changing a secret" placeholder:"SECRET" help:"Accepted beside --admin-password."`
	SecondAdminPasswordFile string `group:"Changing a secret" placeholder:"FILE" help:"Read it from a file."`

	RequestTimeout time.Duration `group:"Limits" default:"2.5s" help:"How long a command waits for a quorum. Past 3s, common clients resend by themselves."`
	MaxClients     int           `group:"Limits" default:"10000" help:"Connections to the client port."`
	MaxMemory      byteSize      `group:"Limits" default:"0" placeholder:"SIZE" help:"Refuse growing writes past this much data, such as 2GiB (off)."`
	MinFreeDisk    byteSize      `group:"Limits" default:"256MiB" placeholder:"SIZE" help:"Refuse growing writes below this much free disk (${default})."`

	backupFlags
}

func (c *serveCmd) clusterConfig(log *slog.Logger) (cluster.Config, error) {
	secrets, err := readSecretPair("cluster-secret", c.ClusterSecret, c.ClusterSecretFile, c.SecondClusterSecret, c.SecondClusterSecretFile)
	if err != nil {
		return cluster.Config{}, err
	}
	backups, err := c.backupPlan(c.Data)
	return cluster.Config{
		DataDir: c.Data, Name: c.Name, PeerListen: c.PeerListen, GossipListen: c.GossipListen,
		Advertise: c.Advertise, ClientAddr: c.AdvertiseClient, Join: c.Join, BootstrapExpect: c.BootstrapExpect,
		ClusterName: c.ClusterName, Secret: secrets.first, SecondSecret: secrets.second, Backups: backups,
		MaxMemoryBytes: uint64(c.MaxMemory), MinFreeDiskBytes: uint64(c.MinFreeDisk), Version: version, Logger: log,
	}, err
}

func (c *serveCmd) respConfig(log *slog.Logger) (config resp.Config, err error) {
	config = resp.Config{RequestTimeout: c.RequestTimeout, MaxClients: c.MaxClients, Version: version, Logger: log}
	client, err := readSecretPair("password", c.Password, c.PasswordFile, c.SecondPassword, c.SecondPasswordFile)
	if err != nil {
		return config, err
	}
	admin, err := readSecretPair("admin-password", c.AdminPassword, c.AdminPasswordFile, c.SecondAdminPassword, c.SecondAdminPasswordFile)
	if err != nil {
		return config, err
	}
	config.Password, config.SecondPassword, config.AdminPassword, config.SecondAdminPassword = client.first, client.second, admin.first, admin.second
	listen, err := net.ResolveTCPAddr("tcp", c.Listen)
	switch {
	case err != nil || c.Listen == "":
		return config, fmt.Errorf("--listen %q is not a HOST:PORT of this machine", c.Listen)
	case !listen.IP.IsLoopback() && config.Password == "" && !c.NoPassword:
		return config, fmt.Errorf("--listen %s is beyond loopback; set --password, or waive it with --no-password", c.Listen)
	case client.holds(admin.first):
		return config, errors.New("--admin-password must differ from --password and --second-password, or every client could act as admin")
	case client.holds(admin.second):
		return config, errors.New("--second-admin-password must differ from --password and --second-password, or every client could act as admin")
	case c.RequestTimeout <= 0:
		return config, errors.New("--request-timeout must be above zero, such as 2.5s")
	case c.MaxClients < 1:
		return config, errors.New("--max-clients must be at least 1")
	}
	config.TLS, err = serverTLS(c.TLSCert, c.TLSKey, log)
	return config, err
}
