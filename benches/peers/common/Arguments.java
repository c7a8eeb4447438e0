/** The command line of either job. The name is also the keyspace, and the prefix of the level-up topic. */
record Arguments(String name, String brokers, String cassandraHost, String sourceTopic, String stateDir, Curve curve) {
  static Arguments parse(String[] args) {
    if (args.length != 6) {
      throw new IllegalArgumentException("usage: Job NAME BROKERS CASSANDRA_HOST SOURCE_TOPIC STATE_DIR CURVE");
    }
    return new Arguments(args[0], args[1], args[2], args[3], args[4], Curve.parse(args[5]));
  }

  String levelUpTopic() {
    return name + ".level-up";
  }
}
