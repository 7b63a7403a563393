package client

// sample answers each of apx's steps. A conversation passes over the answer to one that it leaves out.
const sample = `{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true,` +
	`"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true,"sse":true}}}}
{"jsonrpc":"2.0","id":2,"result":{"sessionId":"sample","configOptions":[{"id":"model","category":"model"}]}}
{"jsonrpc":"2.0","id":6,"result":{}}
{"jsonrpc":"2.0","id":3,"result":{"configOptions":[]}}
{"jsonrpc":"2.0","id":4,"result":{"configOptions":[]}}
{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{"sessionId":"sample",` + sampleOptions +
	`,"toolCall":{"toolCallId":"a","title":"Write the notes","kind":"edit","rawInput":{"path":"notes.txt"}}}}
{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"sessionId":"sample",` + sampleOptions +
	`,"toolCall":{"toolCallId":"b","title":"Build","kind":"execute","rawInput":{"command":"make"}}}}
{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"sample",` +
	`"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Done."}}}}
{"jsonrpc":"2.0","id":5,"result":{"stopReason":"end_turn"}}
`

const sampleOptions = `"options":[{"optionId":"yes","name":"Allow","kind":"allow_once"},{"optionId":"no","name":"Reject","kind":"reject_once"}]`

func (Client) Sample() []byte { return []byte(sample) }
