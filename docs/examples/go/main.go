// A game's side of xpledger, for a source and a level-up topic in JSON.
//
//	go run . play BROKERS TOPIC URL PLAYER MINI XP    reports a match, and shows the screen after it
//	go run . pay BROKERS TOPIC GROUP                  pays the reward of each level-up, and takes revoked ones back
package main

import (
	"context"
	"log"
	"os"
	"strconv"
)

func main() {
	ctx, args := context.Background(), os.Args[1:]
	switch {
	case len(args) == 7 && args[0] == "play":
		xp, err := strconv.Atoi(args[6])
		check(err)
		match, err := report(ctx, args[1], args[2], Award{PlayerID: args[4], MiniID: args[5], XP: xp})
		check(err)
		check(showScreen(args[3], args[4], match))
	case len(args) == 4 && args[0] == "pay":
		check(payRewards(ctx, args[1], args[2], args[3]))
	default:
		log.Fatal("usage: play BROKERS TOPIC URL PLAYER MINI XP, or pay BROKERS TOPIC GROUP")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
