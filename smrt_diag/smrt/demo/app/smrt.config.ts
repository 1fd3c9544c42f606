export default {
  packages: {
    cli: {
      database: { type: 'sqlite', url: './shop.db' },
    },
  },
};
