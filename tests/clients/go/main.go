// Writes one match to a file, with the code that protoc-gen-go makes of the schema.
package main

import (
	"log"
	"os"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	xpledgerv1 "xpledger/v1"
)

func main() {
	award := &xpledgerv1.Award{PlayerId: "ana", MiniId: "gnoll", Xp: 100}
	match := &xpledgerv1.MatchEnded{MatchId: "m", EndedAt: timestamppb.Now(), Awards: []*xpledgerv1.Award{award}}
	bytes, err := proto.Marshal(match)
	if err == nil {
		err = os.WriteFile(os.Args[1], bytes, 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
}
