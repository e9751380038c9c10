// What the fixtures in 0.1/ contain. create-fixtures.mjs writes it, and stores.test.mjs expects it.

/** Imported names by owner id. Some are outside the policy, or are normalized differently since. */
export const importedNames = {
  1: 'Bat.Man',
  2: 'Zoë',
  3: 'İpek',
  4: 'علی\u200cرضا',
  5: 'น้ำฝน',
  6: 'ｔａｒｏ',
  7: 'Ωμέγα',
  8: 'ırmak',
  9: '田中',
};
export const ownerlessNames = ['legacy', 'İstanbul', 'has space'];
export const followedNames = { 101: 'Clark', 102: 'İlker' };
export const queuedName = 'Şule';
export const account = { name: 'Quiet.Heron', full_name: 'Zoë 李', password: 'correct horse battery' };
export const policy = { min_length: '4', unicode: 'on', cooldown: '36500d', max_hold: '36500d', filter_rate: '0.001' };
export const reservedEntries = ['acme*', 'mascot', 'müdür'];
export const filterKeys = Array.from({ length: 200 }, (_, index) => `clé${index}`);
