import java.io.Serializable;
import java.util.Arrays;
import java.util.function.Consumer;

/** The XP that each level takes. A mini starts at level 1. */
record Curve(int[] xpToNext) implements Serializable {
  /** Reads steps with commas, such as "1,3,6,10". */
  static Curve parse(String steps) {
    return new Curve(Arrays.stream(steps.split(",")).mapToInt(Integer::parseInt).toArray());
  }

  int level(long xp) {
    int level = 1;
    long left = xp;
    for (int step : xpToNext) {
      left -= step;
      if (left < 0) {
        break;
      }
      level++;
    }
    return level;
  }

  /** Gives, in order, each level that an award reaches from the total before it. */
  void forEachLevelUp(String matchId, Award award, long before, Consumer<LevelUp> action) {
    long after = before + award.xp();
    int reached = level(after);
    for (int level = level(before) + 1; level <= reached; level++) {
      action.accept(new LevelUp(award.player(), award.mini(), level, after, matchId));
    }
  }
}
