/** The fields of xpledger.v1.LevelUp that the jobs publish. */
record LevelUp(String player, String mini, int level, long totalXp, String matchId) {
  byte[] bytes() {
    return Fields.encode(out -> {
      out.writeString(1, player + "\0" + mini + "\0" + level);
      out.writeString(2, player);
      out.writeString(3, mini);
      out.writeUInt32(4, level);
      out.writeInt64(5, totalXp);
      out.writeString(8, matchId);
    });
  }
}
