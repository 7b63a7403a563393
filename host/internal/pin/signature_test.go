package pin

import (
	"strings"
	"testing"
)

// The real minisign made these.
const (
	publicKey = "RWTr8giaAQM8BWYP4tR8sqyB8PDmtSl0UZ3lUiF3Txcq9I6GIDgSNDYs"
	signed    = "abc\n"
	signature = `untrusted comment: signature from minisign secret key
RUTr8giaAQM8BQHNMabTqQcLzsGiId8Z6YVEQwil+p6FaF46+PfyRaG80FWDKUHNd70r8D85666+5JRjfw+wS2NIPUsF2W6qoAc=
trusted comment: timestamp:1798601433	file:m	hashed
oqzxWHnJ5c2MEvI/8v1Auk4qY8LLcJtMgowLRPgKIc+3SzenEULr7/9vciijNS1yf+8WSv0HBQ/wvGFbqGNTAQ==
`
)

func TestAKeyReadsTheSameHoweverItIsSaved(t *testing.T) {
	for _, text := range []string{publicKey, "untrusted comment: a key\n" + publicKey + "\n", "\r\nUntrusted comment: a key\r\n " + publicKey + " \r\n\r\n"} {
		var key Key
		if err := key.UnmarshalText([]byte(text)); err != nil || key.Text != publicKey {
			t.Errorf("%q gave %q, %v", text, key.Text, err)
		}
	}
}

// FuzzSignature checks that no key or signature crashes the check, and that nothing but the signed text passes it.
func FuzzSignature(f *testing.F) {
	f.Add(publicKey, signed, signature)
	f.Add("untrusted comment: a key\r\n"+publicKey, "abd\n", strings.ReplaceAll(signature, "\n", "\r\n"))
	f.Fuzz(func(t *testing.T, keyText, content, signatureText string) {
		var key Key
		if key.UnmarshalText([]byte(keyText)) != nil {
			return
		}
		err := key.Verify("checksums.txt", []byte(content), signatureText)
		if key.Text == publicKey && content != signed && err == nil {
			t.Errorf("%q passed", content)
		}
		if key.Text == publicKey && content == signed && signatureText == signature && err != nil {
			t.Error(err)
		}
	})
}
