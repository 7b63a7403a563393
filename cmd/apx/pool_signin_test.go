package main

// The ways to sign in to a NATS server of one's own.

import (
	"fmt"
	"io"
	"math"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	nats "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

// serveNATS returns the start of a pool file for the server.
func (u *user) serveNATS(options nats.Options) string {
	u.Helper()
	options.Host = "127.0.0.1"
	options.Port = nats.RANDOM_PORT
	options.JetStream = true
	options.StoreDir = u.path("nats")
	options.NoSigs = true
	server, err := nats.NewServer(&options)
	u.check(err)
	server.Start()
	u.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	if !server.ReadyForConnections(patience) {
		u.Fatal("the server did not start")
	}
	return fmt.Sprintf("servers = [%q]\n", server.ClientURL())
}

// wantNoSignIn checks that the error has the words, and not the secret.
func (u *user) wantNoSignIn(secret string, words ...string) {
	u.Helper()
	output, err := u.command("pool", "status", "team").CombinedOutput()
	if err == nil || strings.Contains(string(output), secret) {
		u.Errorf("it signed in, or told the secret: %s", output)
	}
	u.want(string(output), words...)
}

func TestAPoolTakesAToken(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	servers := u.serveNATS(nats.Options{Authorization: "swordfish"})

	u.write(poolFile, servers+"token = 'herring'")
	u.wantNoSignIn("herring", "Authorization Violation", "copy the pool's file again")

	u.write(poolFile, servers+"token = 'swordfish'")
	u.want(u.apx("pool", "status", "team", "--json"), `"workers": []`)
}

// newKey takes one of nkeys' Create functions.
func (u *user) newKey(create func() (nkeys.KeyPair, error)) (pair nkeys.KeyPair, public string) {
	u.Helper()
	pair, err := create()
	u.check(err)
	public, err = pair.PublicKey()
	u.check(err)
	return pair, public
}

func (u *user) sign(claims jwt.Claims, issuer nkeys.KeyPair) string {
	u.Helper()
	token, err := claims.Encode(issuer)
	u.check(err)
	return token
}

func TestAPoolTakesACredentialsFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	operator, operatorID := u.newKey(nkeys.CreateOperator)
	_, systemID := u.newKey(nkeys.CreateAccount)
	account, accountID := u.newKey(nkeys.CreateAccount)
	member, memberID := u.newKey(nkeys.CreateUser)
	team := jwt.NewAccountClaims(accountID)
	team.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	accounts := &nats.MemAccResolver{}
	u.check(accounts.Store(systemID, u.sign(jwt.NewAccountClaims(systemID), operator)))
	u.check(accounts.Store(accountID, u.sign(team, operator)))
	servers := u.serveNATS(nats.Options{TrustedKeys: []string{operatorID}, SystemAccount: systemID, AccountResolver: accounts})
	seed, err := member.Seed()
	u.check(err)
	credentials, err := jwt.FormatUserConfig(u.sign(jwt.NewUserClaims(memberID), account), seed)
	u.check(err)

	for _, notAPath := range [][]byte{seed, credentials} {
		u.write(poolFile, fmt.Sprintf("%scredentials = %q", servers, notAPath))
		u.wantNoSignIn(string(seed), "credentials must be the path")
	}

	u.write(poolFile, servers+"credentials = 'team.creds'") // beside the pool file
	const credentialsFile = ".apx/pools/team.creds"
	u.wantNoSignIn(string(seed), "credentials must be the path", "no such file")
	u.write(credentialsFile, string(seed))
	u.wantNoSignIn(string(seed), "team.creds has no NATS user JWT")
	u.write(credentialsFile, strings.Replace(string(credentials), string(seed), "", 1))
	u.wantNoSignIn(string(seed), "team.creds has no NATS user seed")
	stranger, _ := u.newKey(nkeys.CreateAccount)
	unknown, err := jwt.FormatUserConfig(u.sign(jwt.NewUserClaims(memberID), stranger), seed)
	u.check(err)
	u.write(credentialsFile, string(unknown))
	u.wantNoSignIn(string(seed), "Authorization Violation", "team.creds")

	for _, saved := range []string{string(credentials), "\ufeff" + strings.ReplaceAll(string(credentials), "\n", "\r\n")} {
		u.write(credentialsFile, saved)
		u.want(u.apx("pool", "status", "team", "--json"), `"workers": []`)
	}
}

// stallHandshakes passes connections on to a server, but for the first few, which it leaves hanging in the TLS handshake.
// It returns a pool file.
func (u *user) stallHandshakes(count int, server string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.check(err)
	u.Cleanup(func() { listener.Close() })
	serve := func(client net.Conn, stalls bool) {
		defer client.Close()
		if stalls {
			fmt.Fprint(client, `INFO {"tls_required": true}`+"\r\n")
			_, _ = io.Copy(io.Discard, client)
		} else if upstream, err := net.Dial("tcp", server); err == nil {
			defer upstream.Close()
			go io.Copy(client, upstream) //nolint:errcheck // It ends when either side hangs up.
			_, _ = io.Copy(upstream, client)
		}
	}
	go func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(client, n < count)
		}
	}()
	return fmt.Sprintf("servers = ['nats://%s']\n", listener.Addr())
}

func TestAServerThatStallsIsTriedAgainAndNotBlamedOnThePoolFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	server := regexp.MustCompile(`127[0-9.:]+`).FindString(u.serveNATS(nats.Options{Authorization: "swordfish"}))

	u.write(poolFile, u.stallHandshakes(math.MaxInt, server)+"token = 'swordfish'")
	u.wantNoSignIn("swordfish", "check that its server is running")

	u.write(poolFile, u.stallHandshakes(1, server)+"token = 'swordfish'")
	u.want(u.apx("pool", "status", "team", "--json"), `"workers": []`)
}
